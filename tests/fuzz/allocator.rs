//! The system's allocator, with an account of what each thread asks of it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

struct Watched;

#[derive(Clone, Copy, Debug, Default)]
pub struct Allocations {
    pub count: usize,
    pub largest: usize,
}

thread_local! {
    static SEEN: Cell<Allocations> = const { Cell::new(Allocations { count: 0, largest: 0 }) };
}

// SAFETY: both calls pass their arguments on unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let seen = SEEN.get();
        SEEN.set(Allocations { count: seen.count + 1, largest: seen.largest.max(layout.size()) });
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

pub fn watch<T>(work: impl FnOnce() -> T) -> (T, Allocations) {
    SEEN.take();
    (work(), SEEN.get())
}
