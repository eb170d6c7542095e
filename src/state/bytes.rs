//! The numbers and byte strings that stored records are made of. Numbers are LEB128, signed ones zigzagged first.

#[inline]
pub fn put_unsigned(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
pub fn put_signed(number: i64, out: &mut Vec<u8>) {
    put_unsigned((number << 1 ^ number >> 63) as u64, out);
}

/// The length plus one, then the bytes; 0 for none.
#[inline]
pub fn put_bytes(bytes: Option<&[u8]>, out: &mut Vec<u8>) {
    put_unsigned(bytes.map_or(0, |bytes| bytes.len() as u64 + 1), out);
    out.extend_from_slice(bytes.unwrap_or_default());
}

/// A key's first bytes, which order as the key does and settle most comparisons.
pub type KeyStart = [u64; 2];

#[inline]
pub fn key_start(key: &[u8]) -> KeyStart {
    let word = |bytes: &[u8]| {
        bytes.iter().zip((0..8).rev()).fold(0, |word, (byte, place)| word | u64::from(*byte) << (8 * place))
    };
    [word(key), word(key.get(8..).unwrap_or_default())]
}

/// Each method gives `None` where the bytes run out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    #[inline]
    pub fn unsigned(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    #[inline]
    pub fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    pub fn bytes(&mut self) -> Option<Option<&'a [u8]>> {
        match self.unsigned()? {
            0 => Some(None),
            length => self.take(length - 1).map(Some),
        }
    }
}
