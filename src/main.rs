//! The `dimstream` program.

/// It takes the place of malloc for librdkafka and RocksDB too, which allocate for every record.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    dimstream::cli::main()
}
