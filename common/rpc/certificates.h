#pragma once

#include <string>
#include <vector>

#include "common/base/error.h"

// X.509 certificates and keys, all as PEM text.
namespace hearth {

// The files of a secrets folder, named as in a Kubernetes secret.
inline constexpr char kTokenName[] = "/token";
inline constexpr char kAuthorityName[] = "/ca.crt";
inline constexpr char kCertificateName[] = "/tls.crt";
inline constexpr char kPrivateKeyName[] = "/tls.key";
// What that certificate names, so that a daemon can be verified at any address.
inline constexpr char kClusterPeerName[] = "hearth-cluster";

StatusOr<std::string> NewPrivateKey();

struct IssuedCertificate {
  std::string authority;
  std::string certificate;
};
// For host names and IP addresses. The authority is new, and signs nothing else, as its key is thrown away.
StatusOr<IssuedCertificate> IssueCertificate(const std::string& private_key, const std::vector<std::string>& names);

struct CertificateFacts {
  std::vector<std::string> names;  // Host names and IP addresses.
  bool issued_here = false;        // By IssueCertificate.
  bool expired = false;
};
// Of the first one in the text.
StatusOr<CertificateFacts> ReadCertificate(const std::string& certificate);
bool IsCertificateFor(const std::string& certificate, const std::string& private_key);

}  // namespace hearth
