//! Makes inputs by damaging good ones. Those that are still accepted are damaged further.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::allocator::watch;

const ROUNDS: usize = 5000;
const MOST_INPUTS: usize = 500;
const LONGEST_INPUT: usize = 8192;
/// Above the largest stated limit, with room for a buffer to double.
const MOST_BYTES_AT_ONCE: usize = 32 << 20;

/// Words for text formats, with spaces between.
pub const JSON_WORDS: &str = r#"{ } [ ] , : " \ \" \u0000 \ud83d \ude00 \n null true false - -0 0.0 1e 1E+9 1e400 1e-400
    9223372036854775807 -9223372036854775808 2147483648 170141183460469231731687303715884105727 é {} [] "" [[[[[[[["#;

/// Lengths and counts, as variable-length numbers, at the edges of their range.
const NUMBERS: [&[u8]; 6] = [
    &[0xff, 0x7f],
    &[0xfe, 0xff, 0xff, 0xff, 0x0f],
    &[0xff, 0xff, 0xff, 0xff, 0x0f],
    &[0x80, 0x80, 0x80, 0x80, 0x80, 0x40],
    &[0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
    &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01],
];

/// `accepts` asserts what must hold for any input, and says whether the decoder took this one.
pub fn fuzz(seeds: &[impl AsRef<[u8]>], words: &str, mut accepts: impl FnMut(&[u8]) -> bool) {
    let seconds = std::env::var("DIMSTREAM_FUZZ_SECONDS").ok().map(|seconds| seconds.parse().unwrap());
    let deadline = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let mut random = if deadline.is_some() { Rng::new() } else { Rng::with_seed(1) };
    let words: Vec<_> = words.split_whitespace().map(str::as_bytes).collect();
    let words = if words.is_empty() { &NUMBERS[..] } else { &words };
    let mut inputs: Vec<_> = seeds.iter().map(|seed| seed.as_ref().to_vec()).collect();
    inputs.iter().for_each(|seed| assert!(accepts(seed), "the seed b\"{}\" is refused", seed.escape_ascii()));
    let (mut rounds, mut accepted) = (0, 0);
    while deadline.map_or(rounds < ROUNDS, |deadline| Instant::now() < deadline) {
        let mut input = inputs[random.usize(..inputs.len())].clone();
        for _ in 0..random.usize(1..4) {
            mutate(&mut input, &inputs, words, &mut random);
        }
        input.truncate(LONGEST_INPUT);
        let (outcome, allocations) = watch(|| catch_unwind(AssertUnwindSafe(|| accepts(&input))));
        assert!(
            outcome.is_ok() && allocations.largest <= MOST_BYTES_AT_ONCE,
            "failed, with {allocations:?}, on b\"{}\"",
            input.escape_ascii()
        );
        rounds += 1;
        if outcome.is_ok_and(|accepted| accepted) {
            accepted += 1;
            inputs.push(input);
        }
        if inputs.len() > MOST_INPUTS {
            inputs.swap_remove(random.usize(seeds.len()..inputs.len()));
        }
    }
    assert!(0 < accepted && accepted < rounds, "{accepted} of {rounds} inputs were accepted, which tests little");
    println!("{accepted} of {rounds} inputs were accepted");
}

fn mutate(input: &mut Vec<u8>, inputs: &[Vec<u8>], words: &[&[u8]], random: &mut Rng) {
    let span = |bytes: &[u8], most: usize, random: &mut Rng| {
        let start = random.usize(..=bytes.len());
        start..bytes.len().min(start + random.usize(..=most))
    };
    let (place, other) = (span(input, 4, random), &inputs[random.usize(..inputs.len())]);
    let byte = place.start..input.len().min(place.start + 1);
    let (place, new) = match random.u8(..8) {
        0 => (byte, vec![random.u8(..)]),
        1 => (byte.clone(), input[byte].iter().map(|byte| byte ^ 1 << random.u8(..8)).collect()),
        2 => (span(input, 32, random), Vec::new()),
        3 => (place, other[span(other, 64, random)].to_vec()),
        4 => (place.start..place.start, input[place].repeat(random.usize(..80))),
        5 => (word_around(input, place.start), words[random.usize(..words.len())].to_vec()),
        6 => (word_around(input, place.start), other[word_around(other, random.usize(..=other.len()))].to_vec()),
        _ => (place, words[random.usize(..words.len())].to_vec()),
    };
    input.splice(place, new);
}

/// Replacing a whole name or number keeps a text well formed, so the damage reaches further in.
fn word_around(bytes: &[u8], at: usize) -> std::ops::Range<usize> {
    let in_word = |byte: &&u8| byte.is_ascii_alphanumeric();
    at - bytes[..at].iter().rev().take_while(in_word).count()..at + bytes[at..].iter().take_while(in_word).count()
}
