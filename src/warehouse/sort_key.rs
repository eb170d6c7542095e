//! Signed numbers as bytes that sort as they do.

pub fn encode(number: i64) -> [u8; 8] {
    (number ^ i64::MIN).to_be_bytes()
}

pub fn decode(bytes: [u8; 8]) -> i64 {
    i64::from_be_bytes(bytes) ^ i64::MIN
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_keys_of_unknown_members_come_first() {
        let numbers = [i64::MIN, -256, -1, 0, 1, 256, i64::MAX];
        assert!(numbers.map(encode).is_sorted());
        assert_eq!(numbers.map(encode).map(decode), numbers);
    }
}
