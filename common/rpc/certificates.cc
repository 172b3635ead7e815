#include "common/rpc/certificates.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/rpc/security.h"

namespace hearth {
namespace {

template <typename T, auto Free>
using Owned = std::unique_ptr<T, std::integral_constant<decltype(Free), Free>>;
using Bio = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;

constexpr char kIssuer[] = "hearth secrets";
constexpr int kValidDays = 3650;
// Other machines' clocks may be behind.
constexpr int kBackdatedDays = 1;

Status Failure(std::string_view action) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  return SqlError(kBadCredentials, "Cannot {}: {}.", action, reason ? reason : "no reason is known");
}

Bio Reading(const std::string& text) { return Bio(BIO_new_mem_buf(text.data(), text.size())); }

// An empty password, or OpenSSL would ask the terminal for one.
Key ParseKey(const std::string& pem) {
  return Key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, nullptr, const_cast<char*>("")));
}

Certificate ParseCertificate(const std::string& pem) {
  return Certificate(PEM_read_bio_X509(Reading(pem).get(), nullptr, nullptr, nullptr));
}

template <typename Write>
StatusOr<std::string> ToPem(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  if (!bio || !write(bio.get())) return Failure("write PEM text");
  char* text = nullptr;
  const size_t size = BIO_get_mem_data(bio.get(), &text);
  return std::string(text, size);
}

Key NewKey() { return Key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")); }

bool SetName(X509_NAME* name, const char* field, const std::string& value) {
  return X509_NAME_add_entry_by_txt(name, field, MBSTRING_ASC, reinterpret_cast<const uint8_t*>(value.c_str()), -1, -1,
                                    0);
}

// With no `issuer`, it signs itself.
StatusOr<Certificate> Sign(const std::string& subject, EVP_PKEY* key, X509* issuer, EVP_PKEY* issuer_key,
                           std::initializer_list<std::pair<int, std::string>> extensions) {
  Certificate made(X509_new());
  X509* const x = made.get();
  if (!issuer) issuer = x;
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  const Owned<ASN1_INTEGER, ASN1_INTEGER_free> serial(
      s2i_ASN1_INTEGER(nullptr, ("0x" + NewToken().substr(0, 32)).c_str()));
  bool ok = x && name && serial && X509_set_version(x, X509_VERSION_3) && X509_set_serialNumber(x, serial.get()) &&
            X509_time_adj_ex(X509_getm_notBefore(x), -kBackdatedDays, 0, nullptr) &&
            X509_time_adj_ex(X509_getm_notAfter(x), kValidDays, 0, nullptr) && SetName(name.get(), "O", kIssuer) &&
            SetName(name.get(), "CN", subject) && X509_set_subject_name(x, name.get()) &&
            X509_set_issuer_name(x, X509_get_subject_name(issuer)) && X509_set_pubkey(x, key);
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, x, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    if (!ok) break;
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    ok = extension && X509_add_ext(x, extension.get(), -1);
  }
  if (!ok || X509_sign(x, issuer_key, EVP_sha256()) <= 0) return Failure("make a certificate");
  return made;
}

StatusOr<std::string> AlternativeName(const std::string& name) {
  if (in6_addr address;
      inet_pton(AF_INET, name.c_str(), &address) == 1 || inet_pton(AF_INET6, name.c_str(), &address) == 1) {
    return "IP:" + name;
  }
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || std::string_view("-._*").contains(c); };
  if (!name.empty() && std::ranges::all_of(name, allowed)) return "DNS:" + name;
  return SqlError(kBadCredentials, "`{}` is neither a host name nor an IP address.", name);
}

std::string_view TextOf(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)), static_cast<size_t>(ASN1_STRING_length(text))};
}

}  // namespace

StatusOr<std::string> NewPrivateKey() {
  const Key key = NewKey();
  if (!key) return Failure("make a key");
  return ToPem(
      [&](BIO* bio) { return PEM_write_bio_PrivateKey(bio, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
}

StatusOr<IssuedCertificate> IssueCertificate(const std::string& private_key, const std::vector<std::string>& names) {
  std::vector<std::string> alternatives;
  for (const std::string& name : names) {
    HEARTH_ASSIGN_OR_RETURN(alternatives.emplace_back(), AlternativeName(name));
  }
  const Key key = ParseKey(private_key), authority_key = NewKey();
  if (!key || !authority_key) return Failure("use the private key");
  // Each authority has its own name, so that a client can trust several clusters.
  HEARTH_ASSIGN_OR_RETURN(const Certificate authority, Sign("Hearth authority " + NewToken().substr(0, 8),
                                                            authority_key.get(), nullptr, authority_key.get(),
                                                            {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                                             {NID_key_usage, "critical,keyCertSign"},
                                                             {NID_subject_key_identifier, "hash"}}));
  HEARTH_ASSIGN_OR_RETURN(const Certificate leaf,
                          Sign(kClusterPeerName, key.get(), authority.get(), authority_key.get(),
                               {{NID_basic_constraints, "critical,CA:FALSE"},
                                {NID_key_usage, "critical,digitalSignature"},
                                {NID_ext_key_usage, "serverAuth"},
                                {NID_subject_key_identifier, "hash"},
                                {NID_authority_key_identifier, "keyid"},
                                {NID_subject_alt_name, absl::StrJoin(alternatives, ",")}}));
  IssuedCertificate issued;
  HEARTH_ASSIGN_OR_RETURN(issued.authority, ToPem([&](BIO* bio) { return PEM_write_bio_X509(bio, authority.get()); }));
  HEARTH_ASSIGN_OR_RETURN(issued.certificate, ToPem([&](BIO* bio) { return PEM_write_bio_X509(bio, leaf.get()); }));
  return issued;
}

StatusOr<CertificateFacts> ReadCertificate(const std::string& certificate) {
  const Certificate parsed = ParseCertificate(certificate);
  if (!parsed) return Failure("read the certificate");
  CertificateFacts facts{.expired = X509_cmp_current_time(X509_get0_notAfter(parsed.get())) < 0};
  const X509_NAME* issuer = X509_get_issuer_name(parsed.get());
  if (const int index = X509_NAME_get_index_by_NID(issuer, NID_organizationName, -1); index >= 0) {
    facts.issued_here = TextOf(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(issuer, index))) == kIssuer;
  }
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(parsed.get(), NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const GENERAL_NAME& name = *sk_GENERAL_NAME_value(names.get(), i);
    if (name.type == GEN_DNS) facts.names.emplace_back(TextOf(name.d.dNSName));
    if (name.type != GEN_IPADD) continue;
    const std::string_view bytes = TextOf(name.d.iPAddress);
    char text[INET6_ADDRSTRLEN];
    const int family = bytes.size() == sizeof(in_addr)    ? AF_INET
                       : bytes.size() == sizeof(in6_addr) ? AF_INET6
                                                          : AF_UNSPEC;
    if (inet_ntop(family, bytes.data(), text, sizeof(text))) facts.names.emplace_back(text);
  }
  return facts;
}

bool IsCertificateFor(const std::string& certificate, const std::string& private_key) {
  const Certificate parsed = ParseCertificate(certificate);
  const Key key = ParseKey(private_key);
  return parsed && key && X509_check_private_key(parsed.get(), key.get()) == 1;
}

}  // namespace hearth
