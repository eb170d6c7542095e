//! `dimstream history`

use anyhow::Context;
use bumpalo::Bump;
use clap::Args;

use super::flags::ChosenDimension;
use super::{Ended, print, screen};
use crate::dimension::Value;
use crate::stream::Replica;

#[derive(Debug, Args)]
pub struct History {
    #[command(flatten)]
    chosen: ChosenDimension,
    /// The member's business key: a value for each column of `key`
    #[arg(required = true, allow_negative_numbers = true)]
    key: Vec<String>,
}

impl History {
    pub fn run(self) -> anyhow::Result<Ended> {
        let (plan, dimension) = &self.chosen.load()?;
        let (name, key, arena) = (&dimension.name, dimension.member_key(&self.key)?, Bump::new());
        let replica = Replica::open(plan, dimension, Some(&key))?
            .with_context(|| format!("nothing has been applied to dimension `{name}`, so it has no members"))?;
        let member = replica.member(&key, &arena)?.filter(|member| member.versions().next().is_some());
        let member = member.with_context(|| format!("dimension `{name}` has no member with that key"))?;
        let fields = &dimension.rules.table.fields;
        let shown = |value: Value<'_>| match value {
            Value::Text([]) => "\"\"".to_owned(),
            _ => value.to_string(),
        };
        let rows = member.versions().map(|version| fields.iter().map(|field| shown(field.value(&version))).collect());
        print(&screen::table(fields.iter().map(|field| &*field.name), rows))
    }
}
