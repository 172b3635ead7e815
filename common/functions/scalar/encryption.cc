#include <openssl/evp.h>
#include <openssl/rand.h>

#include "absl/strings/match.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

// The calls here have the arguments input, key, mode, padding, authenticated data and, to encrypt, initial vector.

constexpr ErrorClass kBadKey{"INVALID_PARAMETER_VALUE.AES_KEY_LENGTH", "22023", ErrorKind::kRuntime};
constexpr ErrorClass kBadVector{"INVALID_PARAMETER_VALUE.AES_IV_LENGTH", "22023", ErrorKind::kRuntime};
constexpr ErrorClass kCannotDecrypt{"INVALID_PARAMETER_VALUE.AES_CRYPTO_ERROR", "22023", ErrorKind::kRuntime};
constexpr ErrorClass kBadMode{"UNSUPPORTED_FEATURE.AES_MODE", "0A000", ErrorKind::kRuntime};
constexpr ErrorClass kTakesNoData{"UNSUPPORTED_FEATURE.AES_MODE_AAD", "0A000", ErrorKind::kRuntime};
constexpr ErrorClass kTakesNoVector{"UNSUPPORTED_FEATURE.AES_MODE_IV", "0A000", ErrorKind::kRuntime};

struct Mode {
  std::string_view name;
  std::string_view padding;
  size_t vector_bytes;  // The vector comes before the encrypted bytes,
  size_t tag_bytes;     // and the tag after them.
  std::array<const EVP_CIPHER* (*)(), 3> ciphers;
};

constexpr Mode kModes[] = {
    {"GCM", "NONE", 12, 16, {EVP_aes_128_gcm, EVP_aes_192_gcm, EVP_aes_256_gcm}},
    {"CBC", "PKCS", 16, 0, {EVP_aes_128_cbc, EVP_aes_192_cbc, EVP_aes_256_cbc}},
    {"ECB", "PKCS", 0, 0, {EVP_aes_128_ecb, EVP_aes_192_ecb, EVP_aes_256_ecb}},
};

const uint8_t* BytesOf(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

StatusOr<const Mode*> CheckedMode(const Row& row) {
  const size_t key_bytes = row.Text(1).size();
  if (key_bytes != 16 && key_bytes != 24 && key_bytes != 32)
    return SqlError(kBadKey, "An AES key has 16, 24 or 32 bytes, not {}.", key_bytes);
  for (const Mode& mode : kModes) {
    if (!absl::EqualsIgnoreCase(row.Text(2), mode.name)) continue;
    if (!absl::EqualsIgnoreCase(row.Text(3), "DEFAULT") && !absl::EqualsIgnoreCase(row.Text(3), mode.padding)) break;
    if (mode.tag_bytes > 0 || row.Text(4).empty()) return &mode;
    return SqlError(kTakesNoData, "AES in the mode {} takes no authenticated data.", mode.name);
  }
  return SqlError(kBadMode,
                  "AES has the modes GCM with the padding NONE, and CBC and ECB with PKCS, but not {} with {}.",
                  row.Describe(2), row.Describe(3));
}

// Keeps its key schedule for as long as rows have the same key and mode.
class Cipher {
 public:
  // Appends to `out`. `tag` is written when encrypting, and checked otherwise.
  bool Run(const Row& row, const Mode& mode, bool encrypts, std::string_view vector, std::string_view input, char* tag,
           std::string& out) {
    EVP_CIPHER_CTX* const context = context_.get();
    const std::string_view key = row.Text(1), data = row.Text(4);
    const bool same = std::exchange(mode_, &mode) == &mode && key == key_;
    if (!same) key_ = key;
    const size_t start = out.size();
    out.resize(start + input.size() + EVP_MAX_BLOCK_LENGTH);
    auto* const output = reinterpret_cast<uint8_t*>(out.data() + start);
    const auto tag_bytes = static_cast<int>(mode.tag_bytes);
    int body = 0, tail = 0;
    const bool done =
        EVP_CipherInit_ex(context, same ? nullptr : mode.ciphers[key.size() / 8 - 2](), nullptr,
                          same ? nullptr : BytesOf(key), vector.empty() ? nullptr : BytesOf(vector), encrypts) &&
        (data.empty() || EVP_CipherUpdate(context, nullptr, &body, BytesOf(data), static_cast<int>(data.size()))) &&
        EVP_CipherUpdate(context, output, &body, BytesOf(input), static_cast<int>(input.size())) &&
        (encrypts || tag_bytes == 0 || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, tag_bytes, tag)) &&
        EVP_CipherFinal_ex(context, output + body, &tail) &&
        (!encrypts || tag_bytes == 0 || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, tag_bytes, tag));
    out.resize(start + body + tail);
    return done;
  }

  // Asking OpenSSL for each vector would take longer than encrypting with it. Empty on failure.
  std::string_view RandomBytes(size_t count) {
    if (random_used_ + count > random_.size()) {
      if (RAND_bytes(reinterpret_cast<uint8_t*>(random_.data()), static_cast<int>(random_.size())) != 1) return {};
      random_used_ = 0;
    }
    return {random_.data() + std::exchange(random_used_, random_used_ + count), count};
  }

 private:
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
  const Mode* mode_ = nullptr;
  std::string key_;
  std::array<char, 3072> random_{};
  size_t random_used_ = random_.size();
};

Status Encrypt(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(const Mode* mode, CheckedMode(row));
  HEARTH_RETURN_IF_ERROR(CheckTextSize(row.Text(0).size()));
  auto& cipher = row.State<Cipher>();
  const std::string_view given = row.Text(5), vector = given.empty() ? cipher.RandomBytes(mode->vector_bytes) : given;
  if (vector.size() != mode->vector_bytes) {
    return SqlError(mode->vector_bytes == 0 ? kTakesNoVector : kBadVector,
                    "AES in the mode {} takes an initial vector of {} bytes, not {}.", mode->name, mode->vector_bytes,
                    vector.size());
  }
  std::string& text = row.scratch().append(vector);
  char tag[EVP_MAX_BLOCK_LENGTH];
  if (!cipher.Run(row, *mode, /*encrypts=*/true, vector, row.Text(0), tag, text))
    return SqlError(kInternalError, "OpenSSL refused to encrypt.");
  out.AppendText(text.append(tag, mode->tag_bytes));
  return OkStatus();
}

Status Decrypt(const Row& row, ColumnBuilder& out) {
  HEARTH_ASSIGN_OR_RETURN(const Mode* mode, CheckedMode(row));
  const std::string_view input = row.Text(0);
  HEARTH_RETURN_IF_ERROR(CheckTextSize(input.size()));
  const size_t frame = mode->vector_bytes + mode->tag_bytes;
  std::string& text = row.scratch();
  bool valid = input.size() >= frame;
  // Without a tag to check, nothing decrypts to nothing.
  if (valid && input.size() > mode->vector_bytes) {
    char tag[EVP_MAX_BLOCK_LENGTH];
    input.copy(tag, mode->tag_bytes, input.size() - mode->tag_bytes);
    valid = row.State<Cipher>().Run(row, *mode, /*encrypts=*/false, input.substr(0, mode->vector_bytes),
                                    input.substr(mode->vector_bytes, input.size() - frame), tag, text);
  }
  if (!valid) return SqlError(kCannotDecrypt, "The bytes were not encrypted with this key in the mode {}.", mode->name);
  out.AppendText(text);
  return OkStatus();
}

void AddDefaults(Call& call, size_t count) {
  if (call.count() == 2) call.args.push_back(MakeString("GCM"));
  if (call.count() == 3) call.args.push_back(MakeString("DEFAULT"));
  call.args.resize(count, MakeLiteral(TypeId::kBinary, Value::Text("")));
}

StatusOr<ExprPtr> BindEncrypt(Call& call) {
  AddDefaults(call, 6);
  std::swap(call.args[4], call.args[5]);
  Expr result = *call.MakeAs(call.name(), TypeId::kBinary);
  // Computing it once for equal inputs would give them one vector, and so show that they are equal.
  const bool has_vector = call.args[5]->is_literal() && !call.args[5]->value.text().empty();
  result.deterministic = has_vector || absl::EqualsIgnoreCase(call.args[2]->value.text(), "ECB");
  return std::make_shared<const Expr>(std::move(result));
}

StatusOr<ExprPtr> BindDecrypt(Call& call) {
  AddDefaults(call, 5);
  return call.Make(TypeId::kBinary);
}

constexpr Definition kDecrypt =
    Takes(kBinary, kBinary, kString, kString, kBinary).Optional(3).OrNull().BoundBy(BindDecrypt).ByRow<Decrypt>();

constexpr Builtin kFunctions[] = {
    {"aes_encrypt",
     Takes(kBinary, kBinary, kString, kString, kBinary, kBinary)
         .Optional(4)
         .OrNull()
         .BoundBy(BindEncrypt)
         .ByRow<Encrypt>(),
     {"Encrypts with a key, and optionally a mode (GCM, CBC or ECB), padding, initial vector and authenticated data.",
      "length(aes_encrypt('hi', '0123456789abcdef'))", "30"}},
    {"aes_decrypt",
     kDecrypt,
     {"Decrypts with a key, and optionally a mode, padding and authenticated data.",
      "aes_decrypt(aes_encrypt('hi', '0123456789abcdef'), '0123456789abcdef')", "hi"}},
    {"try_aes_decrypt",
     kDecrypt.Try(),
     {"The same, or NULL if that fails.", "try_aes_decrypt('junk', '0123456789abcdef')", "NULL"}},
};

}  // namespace

Family EncryptionFunctions() { return {"Encryption", kFunctions}; }

}  // namespace hearth
