//! Writes docs/config.md from the JSON Schema: one table for each kind of mapping, under the first path that leads to it.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::ConfigSpec;

const OPENING: &str = include_str!("reference.md");

struct Reference<'s> {
    root: &'s Json,
    /// By the schema's pointer: the path, and the text of its section.
    sections: IndexMap<&'s str, (String, String)>,
}

pub fn reference() -> String {
    let schema = schemars::schema_for!(ConfigSpec);
    let mut reference = Reference { root: schema.as_value(), sections: IndexMap::new() };
    reference.add_section("", "");
    reference.sections.values().fold(OPENING.into(), |page, (_, section)| page + section)
}

impl<'s> Reference<'s> {
    fn add_section(&mut self, pointer: &'s str, path: &str) {
        // Its place comes before that of the sections which it leads to.
        self.sections.insert(pointer, (path.into(), String::new()));
        let object = self.definition(pointer);
        let heading = if path.is_empty() { "Top level".into() } else { format!("`{path}`") };
        let mut section = format!("\n## {heading}\n\n| Setting | Takes | Meaning |\n|---|---|---|\n");
        for (name, setting) in object["properties"].as_object().into_iter().flatten() {
            let mut meaning = prose(&setting["description"]);
            if items(&object["required"]).any(|required| required == name) {
                meaning.push_str(" Required.");
            } else if let Some(default) = setting["default"].as_str().filter(|default| !default.is_empty())
                && !meaning.contains("Default:")
            {
                meaning.push_str(&format!(" Default: `{default}`."));
            }
            let takes = self.takes(setting, format!("{path}.{name}").trim_start_matches('.'), &mut meaning);
            section.push_str(&format!("| `{name}` | {takes} | {meaning} |\n"));
        }
        self.sections[pointer].1 = section;
    }

    /// Describes a schema in a few words, and adds the meanings of its choices, if it has any, to `meaning`.
    fn takes(&mut self, schema: &'s Json, path: &str, meaning: &mut String) -> String {
        if let Some(pointer) = schema["$ref"].as_str().and_then(|link| link.strip_prefix('#')) {
            if self.definition(pointer)["properties"].is_null() {
                return self.takes(self.definition(pointer), path, meaning);
            }
            if !self.sections.contains_key(pointer) {
                self.add_section(pointer, path);
            }
            let anchor = self.sections[pointer].0.to_lowercase().replace(['.', '[', ']'], "");
            return format!("[settings](#{anchor})");
        }
        if let Some(choice) = schema["const"].as_str() {
            meaning.push_str(&format!("<br>`{choice}`: {}", prose(&schema["description"])));
            return "a choice".into();
        }
        let alternatives = items(&schema["anyOf"]).chain(items(&schema["oneOf"]));
        let mut kinds: Vec<_> = alternatives.map(|one| self.takes(one, path, meaning)).collect();
        for kind in items(&schema["type"]).chain([&schema["type"]]).filter_map(Json::as_str) {
            kinds.push(match kind {
                "array" => format!("list of {}", self.takes(&schema["items"], &format!("{path}[]"), meaning)),
                "object" => {
                    let patterned =
                        schema["patternProperties"].as_object().and_then(|patterns| patterns.values().next());
                    let values = patterned.unwrap_or(&schema["additionalProperties"]);
                    format!("map to {}", self.takes(values, &format!("{path}.NAME"), meaning))
                }
                "string" => "text".into(),
                other => other.into(),
            });
        }
        if kinds.is_empty() {
            return "any value".into();
        }
        kinds.retain(|kind| kind != "null" && !kind.is_empty());
        kinds.dedup();
        kinds.join(" or ")
    }

    fn definition(&self, pointer: &str) -> &'s Json {
        self.root.pointer(pointer).unwrap_or(&Json::Null)
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// A description, fit for a table's cell.
fn prose(description: &Json) -> String {
    description.as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|")
}
