//! Steps through JSON text, checking all of it and copying none but strings with escapes.
//!
//! A general parser would hash or compare every name of every record. This one lets the caller say which name it
//! expects next, which in a change stream is nearly always right.

use bumpalo::Bump;
use bumpalo::collections::String as ArenaString;

use crate::dimension::{Code, Fault, MAX_DEPTH, Raw};

#[derive(Clone, Debug)]
pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
    arena: &'a Bump,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Syntax,
    TooDeep,
    NotAnObject,
    /// Two fields match this wanted one.
    Ambiguous(usize),
}

pub type Scan<T> = Result<T, Flaw>;

/// Text to expect, with its first bytes as one number.
#[derive(Debug)]
pub struct Token {
    text: String,
    start: u128,
    mask: u128,
}

impl Token {
    /// JSON has no raw zero.
    pub fn never() -> Self {
        Self { text: "\0".into(), start: 1, mask: 0 }
    }

    pub fn set(&mut self, text: &str) {
        let (length, mut start, mut mask) = (text.len().min(16), [0; 16], [0; 16]);
        start[..length].copy_from_slice(&text.as_bytes()[..length]);
        mask[..length].fill(u8::MAX);
        (self.start, self.mask) = (u128::from_le_bytes(start), u128::from_le_bytes(mask));
        text.clone_into(&mut self.text);
    }
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], arena: &'a Bump) -> Result<Self, Fault> {
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| Code::Malformed.because("not JSON: not UTF-8"))?;
        Ok(Self { text, at: 0, arena })
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                plain @ b'!'.. => return plain,
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                other => return other,
            }
        }
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.step_if(found, 1)
    }

    /// Steps over exactly this text, if it is next.
    #[inline(always)]
    pub fn eat_text(&mut self, text: &str) -> bool {
        self.step_if(self.text.as_bytes()[self.at..].starts_with(text.as_bytes()), text.len())
    }

    /// Like `eat_text`, but without a call for the short texts that names are.
    #[inline(always)]
    pub fn eat_token(&mut self, token: &Token) -> bool {
        match self.text.as_bytes()[self.at..].first_chunk() {
            Some(next) if token.text.len() <= next.len() => {
                self.step_if(u128::from_le_bytes(*next) & token.mask == token.start, token.text.len())
            }
            _ => self.eat_text(&token.text),
        }
    }

    pub fn finish(&mut self) -> Scan<()> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err(Flaw::Syntax) }
    }

    /// Steps to an object's or array's next item, if it has one, given how many came before.
    #[inline(always)]
    pub fn has_item(&mut self, index: usize, close: u8) -> Scan<bool> {
        if index > 0 && self.eat(b',') {
            return Ok(true);
        }
        match self.eat(close) {
            false if index > 0 => Err(Flaw::Syntax),
            closed => Ok(!closed),
        }
    }

    /// A member's name and the colon after it.
    pub fn name(&mut self) -> Scan<&'a str> {
        let name = if self.peek() == b'"' { self.string()? } else { return Err(Flaw::Syntax) };
        if self.eat(b':') { Ok(name) } else { Err(Flaw::Syntax) }
    }

    /// `depth` counts the objects and arrays around the value.
    #[inline(always)]
    pub fn value(&mut self, depth: usize) -> Scan<Raw<'a>> {
        let first = self.peek();
        let start = self.at;
        if first == b'"' {
            return self.string().map(Raw::Text);
        }
        self.skip(depth)?;
        Ok(match first {
            b'n' => Raw::Null,
            b't' | b'f' => Raw::Boolean(first == b't'),
            b'{' | b'[' => Raw::Nested(self.since(start)),
            _ => Raw::Number(self.since(start)),
        })
    }

    #[inline(always)]
    pub fn skip(&mut self, depth: usize) -> Scan<()> {
        let valid = match self.peek() {
            b'"' => return self.skip_string().map(drop),
            b'{' | b'[' => return self.skip_nested(depth),
            b'n' => self.eat_text("null"),
            b't' => self.eat_text("true"),
            b'f' => self.eat_text("false"),
            _ => self.skip_number(),
        };
        if valid { Ok(()) } else { Err(Flaw::Syntax) }
    }

    /// Says what a flaw of the text is. The caller names ambiguous fields.
    #[cold]
    pub fn fault(&self, flaw: Flaw) -> Fault {
        match flaw {
            Flaw::TooDeep => Code::TooDeep.because(format_args!("the JSON is nested more than {MAX_DEPTH} deep")),
            Flaw::NotAnObject => Code::Malformed.because("the record is not a JSON object"),
            _ if self.at >= self.text.len() => Code::Malformed.because("not JSON: it ends too early"),
            _ => Code::Malformed.because(format_args!("not JSON: unexpected text at byte {}", self.at + 1)),
        }
    }

    /// A branch, which the processor guesses its way past, where arithmetic would have it wait for the comparison.
    #[inline(always)]
    fn step_if(&mut self, found: bool, length: usize) -> bool {
        if found {
            self.at += length;
        } else {
            std::hint::cold_path();
        }
        found
    }

    #[inline]
    fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline(never)]
    fn skip_nested(&mut self, depth: usize) -> Scan<()> {
        if depth >= MAX_DEPTH {
            return Err(Flaw::TooDeep);
        }
        let close = if self.byte() == b'{' { b'}' } else { b']' };
        self.at += 1;
        let mut index = 0;
        while self.has_item(index, close)? {
            if close == b'}' {
                self.name()?;
            }
            self.skip(depth + 1)?;
            index += 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn skip_number(&mut self) -> bool {
        if matches!(self.byte(), b'1'..=b'9') {
            self.skip_digits();
        } else if !self.skip_other_whole() {
            return false;
        }
        !matches!(self.byte(), b'.' | b'e' | b'E') || self.skip_fraction()
    }

    fn skip_other_whole(&mut self) -> bool {
        self.at += usize::from(self.byte() == b'-');
        self.eat_text("0") || self.skip_digits()
    }

    fn skip_fraction(&mut self) -> bool {
        if self.eat_text(".") && !self.skip_digits() {
            return false;
        }
        if self.byte() | 0x20 == b'e' {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            return self.skip_digits();
        }
        true
    }

    #[inline(always)]
    fn skip_digits(&mut self) -> bool {
        let start = self.at;
        self.skip_until(|word| (word.wrapping_add(each(0x46)) | word.wrapping_sub(each(b'0'))) & each(0x80));
        self.at > start
    }

    /// Returns whether the string has escapes.
    #[inline(always)]
    fn skip_string(&mut self) -> Scan<bool> {
        let mut escapes = false;
        self.at += 1;
        loop {
            self.skip_until(needing_escapes);
            self.at += match self.text.as_bytes()[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(escapes);
                }
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return Err(Flaw::Syntax),
            };
            escapes = true;
        }
    }

    /// Reads eight bytes at a time. `stops` sets the top bit of the first byte to stop at, and must stop at a zero.
    #[inline(always)]
    fn skip_until(&mut self, stops: impl Fn(u64) -> u64) {
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            let word = rest.first_chunk().copied().unwrap_or_else(|| {
                let mut padded = [0; 8];
                padded[..rest.len()].copy_from_slice(rest);
                padded
            });
            let found = stops(u64::from_le_bytes(word));
            if found != 0 {
                self.at += found.trailing_zeros() as usize / 8;
                return;
            }
            self.at += 8;
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Scan<&'a str> {
        let start = self.at;
        if self.skip_string()? { self.unescape(self.since(start)) } else { Ok(&self.text[start + 1..self.at - 1]) }
    }

    fn unescape(&self, quoted: &'a str) -> Scan<&'a str> {
        let mut text = ArenaString::with_capacity_in(quoted.len(), self.arena);
        let mut rest = &quoted[1..quoted.len() - 1];
        // Debezium puts escaped quotes in every record, so those do not go through a second parser.
        while let Some(backslash) = rest.bytes().position(|byte| byte == b'\\') {
            if rest.as_bytes()[backslash + 1] != b'"' {
                let unescaped: String = serde_json::from_str(quoted).map_err(|_| Flaw::Syntax)?;
                return Ok(self.arena.alloc_str(&unescaped));
            }
            text.push_str(&rest[..backslash]);
            text.push('"');
            rest = &rest[backslash + 2..];
        }
        text.push_str(rest);
        Ok(text.into_bump_str())
    }
}

/// Sets the top bit of the first of eight bytes that a string cannot hold as it is, and perhaps of later ones.
#[inline(always)]
pub fn needing_escapes(word: u64) -> u64 {
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word & each(0x80);
    // Flipping one bit puts the quote next to the control characters.
    below(word ^ each(2), b'!') | below(word ^ each(b'\\'), 1)
}

const fn each(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}
