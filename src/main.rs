//! The `dimstream` program.

/// It takes the place of malloc for librdkafka and RocksDB too, which allocate for every record.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

/// Member look-ups land all over the cache, so with small pages most of them would miss the TLB too. Freed
/// memory goes back sooner than by default, so that the Kafka clients' bursts do not add up.
#[cfg(target_os = "linux")]
#[unsafe(export_name = "malloc_conf")]
static ALLOCATOR_SETTINGS: &[u8; 31] = b"thp:always,dirty_decay_ms:3000\0";

fn main() -> std::process::ExitCode {
    dimstream::cli::main()
}
