//! CEL expressions, compiled once, with their variables bound to columns and fields.

use std::fmt;
use std::sync::{Arc, LazyLock};

use cel::{Env, Program};

use super::ConfigError;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    environment.add_extension(cel::extensions::strings).expect("the standard library has no string extensions");
    Arc::new(environment)
});

const TYPE_NAMES: [&str; 10] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "uint", "optional"];
const MOST_BYTES: usize = 4096;

pub struct Expression {
    pub text: String,
    pub program: Program,
    pub variables: Vec<(String, Operand)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A column's value, in its type.
    Column(usize),
    /// A wanted field, as the record has it.
    Field(usize),
}

impl Expression {
    pub fn compile(text: &str, mut bind: impl FnMut(&str) -> Operand) -> Result<Self, ConfigError> {
        super::require!(text.len() <= MOST_BYTES, "an expression has at most {MOST_BYTES} bytes");
        let program = ENVIRONMENT.compile(text).map_err(|errors| format!("not valid CEL: {errors}"))?;
        let references = program.references();
        let (mut names, functions) = (references.variables(), references.functions());
        // In `strings.quote(name)`, `strings` looks like a variable.
        let holds =
            |namespace: &str, function: &str| ENVIRONMENT.function(&format!("{namespace}.{function}")).is_some();
        for function in functions.iter().filter(|name| name.starts_with(char::is_alphabetic)) {
            let is_known = ENVIRONMENT.function(function).is_some() || names.iter().any(|name| holds(name, function));
            super::require!(is_known, "CEL has no function `{function}`");
        }
        let compares_types = functions.contains(&"type");
        names.retain(|name| {
            let is_namespace = functions.iter().any(|function| holds(name, function));
            !(is_namespace || (compares_types && TYPE_NAMES.contains(name)))
        });
        names.sort_unstable();
        let variables = names.into_iter().map(|name| (name.to_owned(), bind(name))).collect();
        Ok(Self { text: text.into(), program, variables })
    }

    /// The wanted fields that it reads.
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        self.variables.iter().filter_map(|(_, operand)| match operand {
            Operand::Field(field) => Some(*field),
            Operand::Column(_) => None,
        })
    }

    pub fn environment() -> Arc<Env> {
        ENVIRONMENT.clone()
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
