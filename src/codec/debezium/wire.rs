//! Finds the form of each field, from the record's schema or else from its column's type, and reads it.

use bumpalo::Bump;

use super::Form;
use super::forms::INFINITE;
use super::placeholder::is_placeholder;
use crate::config::spec::{Decimals, SourceSpec};
use crate::config::{Wanted, WantedFields};
use crate::dimension::{Code, Fault, Raw, Type};

/// What a schema says of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    /// There is no schema, so the column's type must say what it can.
    Unknown,
    Plain,
    One(Form),
    Array(Form),
}

/// Gives fields the types that their wire forms stand for.
#[derive(Debug)]
pub struct Interpreter {
    /// As declared, or as the values so far have shown.
    decimals: Option<Decimals>,
    declared: bool,
}

impl Wire {
    /// `name` is the field's logical type in Connect's schema.
    pub fn of(name: Option<&str>, of_type: &str, scale: Option<i32>) -> Self {
        match (name.and_then(|name| Form::named(name, scale)), of_type) {
            (Some(form), _) => Self::One(form),
            (None, "bytes") => Self::One(Form::Bytes),
            (None, "float" | "double") => Self::One(Form::Float),
            (None, _) => Self::Plain,
        }
    }

    /// Of an array of such values. Bytes and floats stay as they are written there.
    pub fn in_array(self) -> Self {
        match self {
            Self::One(form) if !matches!(form, Form::Bytes | Form::Float) => Self::Array(form),
            _ => Self::Plain,
        }
    }
}

impl Interpreter {
    pub fn new(source: &SourceSpec) -> Self {
        Self { decimals: source.decimals, declared: source.decimals.is_some() }
    }

    #[inline]
    pub fn interpret<'a>(
        &mut self,
        fields: &mut [Raw<'a>],
        wires: Option<&[Wire]>,
        wanted: &WantedFields,
        arena: &'a Bump,
    ) -> Result<(), Fault> {
        let has_placeholders = !wanted.is_verbatim;
        for (index, (field, wanted)) in fields.iter_mut().zip(&wanted.fields).enumerate() {
            if has_placeholders && is_placeholder(*field) {
                *field = Raw::Unavailable;
                continue;
            }
            let wire = match wires.map_or(Wire::Unknown, |wires| wires[index]) {
                Wire::Unknown => self.infer(*field, wanted)?,
                known => known,
            };
            let read = match wire {
                Wire::Unknown | Wire::Plain => continue,
                Wire::One(form) => form.read(*field, wanted.of_type, arena),
                Wire::Array(form) => form.read_array(*field, arena),
            };
            let unreadable = || Code::WrongType.in_column(&wanted.name, "the value is not in Debezium's form for it");
            *field = read.ok_or_else(unreadable)?;
        }
        Ok(())
    }

    #[inline]
    fn infer(&mut self, field: Raw<'_>, wanted: &Wanted) -> Result<Wire, Fault> {
        let is_infinite =
            |count: &str| count.len() >= 19 && field.as_i64().is_some_and(|n| n.unsigned_abs() >= INFINITE);
        Ok(Wire::One(match (wanted.of_type, field) {
            (Some(Type::Date), Raw::Number(_)) if !wanted.has_time_format => Form::Days,
            (Some(Type::Timestamp), Raw::Number(count)) if is_infinite(count) => Form::Clock { unit: 1 },
            (Some(Type::Date | Type::Time), Raw::Text(text)) if text.ends_with('Z') => Form::Iso,
            (Some(Type::Timestamp), Raw::Text(text)) if text.starts_with(['+', '-']) => Form::Iso,
            (Some(Type::Date | Type::Time | Type::Timestamp), Raw::Nested(_)) => Form::Structured,
            (Some(Type::Decimal { .. } | Type::Int | Type::Long | Type::Double), Raw::Nested(_)) => {
                Form::VariableDecimal
            }
            (Some(Type::Decimal { scale, .. }), Raw::Text(text)) => match self.decimals_of(text) {
                Some(Decimals::Precise) => Form::Decimal { scale: scale.into() },
                Some(Decimals::String) => return Ok(Wire::Plain),
                None => {
                    let cause = "the value reads both as digits and as base64; set `decimals` on the source to the \
                                 connector's decimal.handling.mode";
                    return Err(Code::WrongType.in_column(&wanted.name, cause));
                }
            },
            _ => return Ok(Wire::Plain),
        }))
    }

    /// `1234` is valid in both modes, so it takes the mode of the last value that was valid in only one.
    #[inline]
    fn decimals_of(&mut self, text: &str) -> Option<Decimals> {
        if !self.declared {
            let could_be_base64 = text.len().is_multiple_of(4) && !text.contains(['.', '-']) && text != "Infinity";
            let could_be_digits = || text.bytes().all(|byte| byte.is_ascii_digit());
            if !could_be_base64 {
                self.decimals = Some(Decimals::String);
            } else if !could_be_digits() {
                self.decimals = Some(Decimals::Precise);
            }
        }
        self.decimals
    }
}
