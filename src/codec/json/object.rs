//! Reads the wanted members of a JSON object, expecting the names in the order of the last one read.

use hashbrown::HashMap;

use super::scanner::{Flaw, Scan, Scanner, Token};
use crate::config::Match;
use crate::dimension::{MAX_DEPTH, Raw};

/// Bounds what records with ever new names can make a reader remember.
const MOST_NAMES: usize = 4096;
const LONGEST_NAME: usize = 256;

/// Matches a member's path and, at the top level, its place.
pub type Find<'f> = &'f dyn Fn(&str, Option<usize>) -> Match;

#[derive(Debug, Default)]
pub struct ObjectReader {
    /// The names of the objects around this one, each followed by a dot.
    path: String,
    /// The last object's names as it spelled them, from the comma before each to the colon after.
    expected: Vec<(Token, Member)>,
    known: HashMap<String, Member>,
    by_position: bool,
    /// The wanted fields anywhere inside a nested object.
    inside: Vec<usize>,
    nested: Vec<ObjectReader>,
}

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub wanted: Option<usize>,
    nested: Option<usize>,
}

impl ObjectReader {
    pub fn new(by_position: bool) -> Self {
        Self { by_position, ..Self::default() }
    }

    /// Fills `fields` from the object that comes next, and returns how many members it has.
    pub fn read<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        find: Find<'_>,
        fields: &mut [Raw<'a>],
        depth: usize,
    ) -> Scan<usize> {
        Self::open(scanner, depth)?;
        let mut index = 0;
        while let Some(member) = self.next(scanner, index, find)? {
            index += 1;
            let value = match (member.wanted, member.nested) {
                (_, Some(nested)) => self.read_nested(nested, scanner, find, fields, depth + 1)?,
                (Some(_), None) => scanner.value(depth + 1)?,
                (None, None) => scanner.skip(depth + 1).map(|()| Raw::Absent)?,
            };
            if let Some(wanted) = member.wanted
                && !matches!(std::mem::replace(&mut fields[wanted], value), Raw::Absent)
            {
                return Err(Flaw::Ambiguous(wanted));
            }
        }
        Ok(index)
    }

    #[inline]
    pub fn open(scanner: &mut Scanner<'_>, depth: usize) -> Scan<()> {
        match scanner.eat(b'{') {
            true if depth < MAX_DEPTH => Ok(()),
            true => Err(Flaw::TooDeep),
            false => scanner.skip(depth).and(Err(Flaw::NotAnObject)),
        }
    }

    /// Steps to the value of an open object's next member.
    #[inline(always)]
    pub fn next(&mut self, scanner: &mut Scanner<'_>, index: usize, find: Find<'_>) -> Scan<Option<Member>> {
        if let Some((spelled, member)) = self.expected.get(index)
            && scanner.eat_token(spelled)
        {
            return Ok(Some(*member));
        }
        let start = scanner.position();
        if scanner.eat(b'}') { Ok(None) } else { self.learn(scanner, start, index, find).map(Some) }
    }

    #[cold]
    fn learn(&mut self, scanner: &mut Scanner<'_>, start: usize, index: usize, find: Find<'_>) -> Scan<Member> {
        scanner.has_item(index, b'}')?;
        let name = scanner.name()?;
        let member = match self.known.get(name) {
            Some(member) if !self.by_position => *member,
            _ => self.resolve(name, index, find),
        };
        let spelled = scanner.since(start);
        if index == self.expected.len() && index < MOST_NAMES {
            self.expected.push((Token::never(), member));
        }
        if let Some(expected) = self.expected.get_mut(index).filter(|_| spelled.len() <= LONGEST_NAME) {
            expected.0.set(spelled);
            expected.1 = member;
        }
        Ok(member)
    }

    fn resolve(&mut self, name: &str, index: usize, find: Find<'_>) -> Member {
        let path = format!("{}{name}", self.path);
        let found = find(&path, self.path.is_empty().then_some(index));
        let nested = (!found.inside.is_empty()).then(|| {
            let path = path + ".";
            let same = |reader: &Self| reader.path == path;
            self.nested.iter().position(same).unwrap_or_else(|| {
                self.nested.push(Self { path, inside: found.inside, ..Self::default() });
                self.nested.len() - 1
            })
        });
        let member = Member { wanted: found.wanted, nested };
        if self.known.len() < MOST_NAMES && name.len() <= LONGEST_NAME {
            self.known.insert(name.into(), member);
        }
        member
    }

    /// Where the object is null, so is every wanted field inside it.
    fn read_nested<'a>(
        &mut self,
        nested: usize,
        scanner: &mut Scanner<'a>,
        find: Find<'_>,
        fields: &mut [Raw<'a>],
        depth: usize,
    ) -> Scan<Raw<'a>> {
        let reader = &mut self.nested[nested];
        if scanner.peek() == b'{' {
            let start = scanner.position();
            reader.read(scanner, find, fields, depth)?;
            return Ok(Raw::Nested(scanner.since(start)));
        }
        let value = scanner.value(depth)?;
        if value == Raw::Null {
            reader.inside.iter().for_each(|wanted| fields[*wanted] = Raw::Null);
        }
        Ok(value)
    }
}
