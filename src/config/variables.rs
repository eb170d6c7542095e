//! Expands `${VAR}`, `${VAR:-default}` and `${file:PATH}` inside values, so that no variable can change the YAML around it.

use serde_saphyr::granit_parser::{Event, Parser};

/// Stands around a reference's number while the text is parsed. Unlike braces, it is plain text everywhere in YAML.
const GUARD: char = '\u{e000}';

/// Gives back YAML with the same line numbers. An error has the line and the cause.
pub fn expand(yaml: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String, (usize, String)> {
    let (guarded, references) = guard(yaml);
    let mut expanded = String::new();
    let mut copied = 0;
    // The parse that follows this one reports bad syntax.
    for (event, span) in Parser::new_from_str(&guarded).map_while(Result::ok) {
        let (Event::Scalar { value, .. }, Some(range)) = (event, span.byte_range()) else { continue };
        // The text is searched, since an escape can put any character in the value.
        if !guarded[range.clone()].contains(GUARD) {
            continue;
        }
        let mut text = String::new();
        for (index, piece) in value.split(GUARD).enumerate() {
            match piece.parse().ok().filter(|_| index % 2 == 1).and_then(|number: usize| references.get(number)) {
                Some(reference) => text += &resolve(reference, lookup).map_err(|cause| (span.start.line(), cause))?,
                None => text += piece,
            }
        }
        let before = &guarded[copied..range.start];
        expanded += without_block_header(before, &guarded[range.clone()]).as_ref();
        expanded += &serde_json::Value::String(text).to_string();
        let original = &guarded[range.clone()];
        expanded.extend(original.matches('\n'));
        expanded += original.rsplit_once('\n').map_or("", |(_, last)| if last.trim().is_empty() { last } else { "" });
        copied = range.end;
    }
    Ok(expanded + &guarded[copied..])
}

/// A block scalar's span starts below its `|` or `>`, which must go when the scalar becomes a quoted one.
fn without_block_header<'t>(before: &'t str, scalar: &str) -> std::borrow::Cow<'t, str> {
    let header = before.trim_end().trim_end_matches(['-', '+']);
    match header.strip_suffix(['|', '>']) {
        Some(kept) if !scalar.starts_with(['|', '>']) => format!("{kept}{}", &before[before.trim_end().len()..]).into(),
        _ => before.into(),
    }
}

/// Replaces each reference by its number between guards. `$${` is a literal `${`.
fn guard(yaml: &str) -> (String, Vec<&str>) {
    let (mut guarded, mut references, mut rest) = (String::new(), Vec::new(), yaml);
    while let Some((before, after)) = rest.split_once("${") {
        match (before.strip_suffix('$'), after.split_once('}')) {
            (None, Some((reference, after))) if !reference.contains('\n') => {
                guarded += &format!("{before}{GUARD}{}{GUARD}", references.len());
                references.push(reference);
                rest = after;
            }
            (unescaped, _) => {
                guarded += &format!("{}${{", unescaped.unwrap_or(before));
                rest = after;
            }
        }
    }
    (guarded + rest, references)
}

fn resolve(reference: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String, String> {
    if let Some(path) = reference.strip_prefix("file:").filter(|path| !path.starts_with('-')) {
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read the file {path}: {error}"))?;
        // Editors and `echo` end a file with a line break, which is no part of a password.
        return Ok(text.trim_end_matches(['\n', '\r']).into());
    }
    match reference.split_once(":-") {
        Some((name, default)) => Ok(lookup(name).filter(|value| !value.is_empty()).unwrap_or_else(|| default.into())),
        None => lookup(reference)
            .ok_or_else(|| format!("the variable {reference} is not set; set it, or write ${{{reference}:-default}}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn read(yaml: &str) -> serde_json::Value {
        let lookup = |name: &str| (name == "A").then(|| "x: \"1\", $y #z".to_owned());
        serde_saphyr::from_str(&super::expand(yaml, &lookup).unwrap()).unwrap()
    }

    #[test]
    fn a_variable_stays_one_value_in_every_style() {
        let a = "x: \"1\", $y #z";
        let yaml =
            "p: ${A}\nq: \"<${A}>\"\nr: {s: ${A}, t: '${B:-b}'} # ${UNSET}\nu: |\n  é ${A}\n  end\nv: $${A} $A\n";
        assert_eq!(
            read(yaml),
            json!({"p": a, "q": format!("<{a}>"), "r": {"s": a, "t": "b"}, "u": format!("é {a}\nend\n"), "v": "${A} $A"})
        );
    }

    #[test]
    fn a_file_gives_its_text_less_the_last_line_break() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "a: ${b}\n c \n").unwrap();
        assert_eq!(read(&format!("p: ${{file:{}}}", file.path().display())), json!({"p": "a: ${b}\n c "}));
        let (line, cause) = super::expand("a: 1\nb: ${file:no-such-file}\n", &|_| None).unwrap_err();
        assert_eq!((line, cause.split(':').next()), (2, Some("cannot read the file no-such-file")));
    }

    #[test]
    fn an_unset_variable_is_named_with_its_line() {
        let (line, cause) = super::expand("a: 1\nb: ${MISSING}\n", &|_| None).unwrap_err();
        assert_eq!(line, 2);
        assert!(cause.contains("MISSING is not set"));
    }
}
