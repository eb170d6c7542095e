//! When two spellings of a text are one value.

use std::borrow::Cow;

use icu_casemap::CaseMapper;
use icu_collator::CollatorBorrowed;
use icu_collator::options::{CaseLevel, CollatorOptions, Strength};
use icu_locale_core::Locale;

use super::Cell;

#[derive(Debug, Default)]
pub struct Comparison {
    pub ignore_case: bool,
    pub trim: bool,
    collator: Option<Box<CollatorBorrowed<'static>>>,
}

impl Comparison {
    pub fn new(ignore_case: bool, trim: bool, ignore_accents: bool, locale: Option<&str>) -> Result<Self, String> {
        let mut options = CollatorOptions::default();
        options.strength = Some(match (ignore_accents, ignore_case) {
            (true, _) => Strength::Primary,
            (false, true) => Strength::Secondary,
            (false, false) => Strength::Tertiary,
        });
        options.case_level = (ignore_accents && !ignore_case).then_some(CaseLevel::On);
        let collator = locale.or(ignore_accents.then_some("und")).map(|name| {
            let parsed = Locale::try_from_str(&name.replace('_', "-"));
            let locale = parsed.map_err(|_| format!("`{name}` is not a locale such as de or tr-TR"))?;
            CollatorBorrowed::try_new(locale.into(), options).map(Box::new).map_err(|error| error.to_string())
        });
        Ok(Self { ignore_case, trim, collator: collator.transpose()? })
    }

    #[inline]
    pub fn same(&self, a: Cell<'_>, b: Cell<'_>) -> bool {
        a == b || matches!((a, b), (Cell::Value(a), Cell::Value(b)) if !self.is_exact() && self.same_loosely(a, b))
    }

    /// The one spelling that stands for all the others in a business key. Locales play no part in keys.
    #[inline]
    pub fn canonical<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let text = self.trimmed(text);
        match self.ignore_case {
            false => Cow::Borrowed(text),
            true if text.is_ascii() => Cow::Owned(text.to_ascii_lowercase()),
            true => Cow::Owned(CaseMapper::new().fold_string(&String::from_utf8_lossy(text)).as_bytes().to_vec()),
        }
    }

    fn is_exact(&self) -> bool {
        !self.ignore_case && !self.trim && self.collator.is_none()
    }

    fn same_loosely(&self, a: &[u8], b: &[u8]) -> bool {
        match &self.collator {
            Some(collator) => collator.compare_utf8(self.trimmed(a), self.trimmed(b)).is_eq(),
            None => self.canonical(a) == self.canonical(b),
        }
    }

    fn trimmed<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        if self.trim { str::from_utf8(text).map_or(text, |text| text.trim().as_bytes()) } else { text }
    }
}
