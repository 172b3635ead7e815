#pragma once

#include <span>

#include "master/connect/client_session.h"
#include "master/connect/messages.h"
#include "master/connect/operation.h"
#include "master/history/history.h"
#include "proto/connect/service.pb.h"

// What the RPCs do, once the session is known.
namespace hearth::connect {

// Does nothing until it is asked for a response. It ends `query`.
std::unique_ptr<ResponseSource> NewExecution(ClientSessionPtr session, pb::ExecutePlanRequest request,
                                             QueryRecordPtr query);

// Blocks.
Status AnalyzePlan(ClientSession& session, const pb::AnalyzePlanRequest& request, const Cancellation& cancellation,
                   pb::AnalyzePlanResponse& response);

Status Configure(ClientSession& session, const pb::ConfigRequest& request, pb::ConfigResponse& response);
Status Interrupt(ClientSession& session, const pb::InterruptRequest& request, pb::InterruptResponse& response);
Status ReportArtifacts(ClientSession& session, const pb::ArtifactStatusesRequest& request,
                       pb::ArtifactStatusesResponse& response);
Status AddArtifacts(ClientSession& session, std::span<pb::AddArtifactsRequest> requests,
                    pb::AddArtifactsResponse& response);

}  // namespace hearth::connect
