//! The rules of change, with no server: the engine beside a naive model, and what a change costs.

mod cost;
mod generate;
mod ledger;
mod model;
mod properties;

use std::sync::Arc;

use dimstream::config::{Dimension, Plan};
use serde_json::{Value, json};

fn compile(dimension: &Value) -> Arc<Dimension> {
    Plan::parse("generated", &json!({"dimensions": {"customer": dimension}}).to_string()).unwrap().dimensions.remove(0)
}
