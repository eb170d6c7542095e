//! What the fuzzers have found, each cut down to its cause.

use dimstream::state::StoredPast;
use dimstream::state::bytes::put_signed;

use super::*;

/// Writing the version out overflowed.
#[test]
fn a_stored_version_with_a_negative_number_is_damage() {
    let (shard, arena) = (stored::empty_shard(), Bump::new());
    let is_read = |number: i64| {
        // The head's facts, then a live entry up to its version's number.
        let mut head = vec![1, 0, 0, 2, 2, 0, 0, 1, 0, 0, 2, 0];
        put_signed(number, &mut head);
        head.push(0);
        StoredPast::member(&shard.state, b"k", &head, &arena).and_then(StoredPast::whole).is_ok()
    };
    assert_eq!([1, i64::MIN].map(is_read), [true, false]);
}
