#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;
fn main() { let _ = rocksdb::DB::open_default("/tmp/tdb2").unwrap(); println!("{:?}", rdkafka::util::get_rdkafka_version()); }
