// conda-forge's RocksDB calls an overload that the Snappy bundled with the librocksdb-sys crate lacks.
// setup-rocksdb adds this file to the library.
#include <cstddef>

namespace snappy {

class Source;
class Sink;
struct CompressionOptions {
  int level = 1;
};

std::size_t Compress(Source* source, Sink* sink, CompressionOptions options);

std::size_t Compress(Source* source, Sink* sink) { return Compress(source, sink, CompressionOptions{}); }

}  // namespace snappy
