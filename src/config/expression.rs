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

const MACROS_THAT_BIND: [&str; 5] = ["all", "exists", "exists_one", "filter", "map"];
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
        let callable = |name: &&str| !name.starts_with(char::is_alphabetic) || ENVIRONMENT.function(name).is_some();
        let known = |name: &&str| callable(name) || !text.contains(&format!("{name}("));
        if let Some(unknown) = references.functions().into_iter().find(|name| !known(name)) {
            return Err(format!("CEL has no function `{unknown}`").into());
        }
        let squeezed: String = text.split_whitespace().collect();
        let is_bound =
            |name: &str| MACROS_THAT_BIND.iter().any(|binder| squeezed.contains(&format!(".{binder}({name},")));
        let mut names = references.variables();
        names.retain(|name| !is_bound(name) && !TYPE_NAMES.contains(name));
        names.sort_unstable();
        let variables = names.into_iter().map(|name| (name.to_owned(), bind(name))).collect();
        Ok(Self { text: text.into(), program, variables })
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
