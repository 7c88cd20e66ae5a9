#include <zip.h>

#include <memory>
#include <stdexcept>
#include <string>

#include "verify/samples/numpy_files.h"

namespace onnxsmith {

namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

[[noreturn]] void refuse() { throw std::invalid_argument("it is a truncated or damaged archive"); }

Archive open_archive(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  Archive archive(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (archive) return archive;
  // An archive that opens takes its source over.
  zip_source_free(source);
  refuse();
}

// The text grows as it is unpacked, so a false size in the directory allocates nothing.
std::string read_entry(zip_t& archive, zip_uint64_t index) {
  constexpr size_t kStep = size_t{1} << 20;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(zip_fopen_index(&archive, index, 0), zip_fclose);
  zip_stat_t listed;
  if (!entry || zip_stat_index(&archive, index, 0, &listed) != 0) refuse();
  std::string bytes;
  while (bytes.size() <= listed.size) {
    const size_t size = bytes.size();
    bytes.resize(size + kStep);
    const zip_int64_t count = zip_fread(entry.get(), bytes.data() + size, kStep);
    if (count < 0) break;
    bytes.resize(size + static_cast<size_t>(count));
    if (count == 0) return bytes;
  }
  refuse();
}

}  // namespace

std::vector<std::pair<std::string, Tensor>> parse_npz(std::string_view bytes) {
  const Archive archive = open_archive(bytes);
  std::vector<std::pair<std::string, Tensor>> arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* stored_name = zip_get_name(archive.get(), index, ZIP_FL_ENC_RAW);
    if (stored_name == nullptr) refuse();
    std::string_view name = stored_name;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    arrays.emplace_back(name, parse_npy(read_entry(*archive, index)));
  }
  return arrays;
}

}  // namespace onnxsmith
