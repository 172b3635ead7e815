#include "master/daemon/master.h"

#include <cstdio>

#include "common/rpc/rpc.h"
#include "common/sources/files/access.h"
#include "master/console/console.h"
#include "master/daemon/local_files.h"
#include "master/session/cache_adoption.h"

namespace hearth {

Master::Master() = default;

StatusOr<std::unique_ptr<Master>> Master::Start(const MasterOptions& options) {
  std::unique_ptr<Master> master(new Master);
  if (!options.state_dir.empty()) {
    HEARTH_ASSIGN_OR_RETURN(master->state_lock_, LockStateFolder(options.state_dir, "master"));
    for (const std::string& file : StateFiles(options.state_dir)) KeepPrivate(file);
  }
  HEARTH_RETURN_IF_ERROR(SetFileRoots(options.file_roots));
  master->engine_ = std::make_unique<Engine>(options.security, options.worker_timeout);
  HEARTH_ASSIGN_OR_RETURN(master->sessions_,
                          SessionManager::Open(*master->engine_, options.state_dir, options.settings));
  if (const std::string records = options.state_dir + "/caches.db"; !options.state_dir.empty()) {
    // No worker can reach a master that has no port, and its writes would outdate the records.
    if (options.host.empty()) {
      std::remove(records.c_str());
    } else {
      HEARTH_RETURN_IF_ERROR(AdoptCaches(*master->sessions_, *master->engine_, records));
    }
  }
  master->service_ = connect::Service::Create(*master->engine_, *master->sessions_, options.security.token,
                                              options.timeouts, options.upload_bytes);
  std::vector<grpc::Service*> services = {master->service_->grpc_service()};
  if (!options.host.empty()) services.push_back(master->engine_->service());
  HEARTH_ASSIGN_OR_RETURN(master->server_, RpcServer::Start(services, options.host, options.port, options.security,
                                                            connect::kMaxMessageBytes));
  if (options.console_port) {
    HEARTH_ASSIGN_OR_RETURN(master->console_, console::Start(*master->engine_, options.console_host,
                                                             *options.console_port, options.security));
  }
  master->server_->SetReady(true);
  return master;
}

Master::~Master() {
  if (service_) service_->Stop();
}

int Master::port() const { return server_->port(); }
int Master::console_port() const { return console_->port(); }

std::shared_ptr<grpc::Channel> Master::InProcessChannel() const { return server_->InProcessChannel(); }

Status Master::AddLocalWorker(std::shared_ptr<grpc::Channel> channel) {
  return engine_->AddLocalWorker(std::move(channel));
}

}  // namespace hearth
