//! One member as docs/concepts.md describes it, worked out from all its changes each time. It shares no code with the
//! engine, and knows nothing of surrogate keys.

use std::collections::BTreeMap;

use dimstream::dimension::Value as Typed;
use dimstream::dimension::calendar::DAY;
use serde_json::{Value, json};

use crate::generate::{Change, FACTS, Settings};

pub struct Model<'s> {
    settings: &'s Settings,
    /// The changes that count, in the order of their arrival.
    changes: Vec<Change>,
    pub too_late: usize,
}

#[derive(Clone, Default)]
struct State {
    /// A column that has never been given a value is left out.
    values: BTreeMap<&'static str, Value>,
    owners: BTreeMap<&'static str, usize>,
    inferred: bool,
}

#[derive(Clone)]
struct Version {
    state: State,
    from: i64,
    to: Option<i64>,
    is_marker: bool,
}

impl<'s> Model<'s> {
    pub fn new(settings: &'s Settings) -> Self {
        Self { settings, changes: Vec::new(), too_late: 0 }
    }

    pub fn arrive(&mut self, change: &Change) {
        let Settings { time_order, on_delete, retain_days, ignore_nulls, .. } = *self.settings;
        let mut change = change.clone();
        for fields in &mut change.fields.iter_mut() {
            fields.retain(|_, value| !(ignore_nulls && value.is_null()));
            fields.entry("city").and_modify(|city| *city = city.as_str().unwrap_or("nowhere").into());
        }
        let newest = self.changes.iter().map(|change| change.time).max();
        let is_late =
            newest.zip(retain_days).is_some_and(|(newest, days)| change.time < self.instant(newest - days * DAY));
        let is_seen = |first: &Version| !time_order || is_late || first.from < self.instant(change.time);
        let has_no_effect = match &change.fields {
            None => on_delete == "ignore" || change.source == FACTS,
            Some(_) => change.source == FACTS && self.versions().first().is_some_and(is_seen),
        };
        if is_late && !has_no_effect {
            self.too_late += 1;
        } else if !(has_no_effect || (time_order && self.changes.contains(&change))) {
            self.changes.push(change);
        }
    }

    pub fn rows(&self) -> Vec<Value> {
        let versions = self.versions();
        let time = |micros| match self.settings.by_date {
            true => Typed::Date((micros / DAY) as i32).to_string(),
            false => Typed::Timestamp(micros).to_string(),
        };
        let row = |(version, number): (&Version, i64)| {
            let mut row = json!({
                "version": number, "valid_from": time(version.from), "valid_to": version.to.map(time),
                "is_current": version.to.is_none(), "is_deleted": version.is_marker, "is_inferred": version.state.inferred,
            });
            let newest = &versions[versions.len() - 1].state;
            for name in self.settings.supplied().iter().chain(&["previous"]) {
                row[name] = if *name == "everywhere" { newest } else { &version.state }.get(name);
            }
            self.settings.current_of.inspect(|of| row["current"] = newest.get(of));
            row
        };
        versions.iter().zip(1..).map(row).collect()
    }

    fn versions(&self) -> Vec<Version> {
        let mut versions = Vec::new();
        if self.settings.time_order {
            let mut sorted = self.changes.clone();
            sorted.sort_by_key(|change| (change.time, change.sequence, change.source));
            for changes in sorted.chunk_by(|a, b| self.instant(a.time) == self.instant(b.time)) {
                self.fold(&mut versions, changes, self.instant(changes[0].time));
            }
            return versions;
        }
        // The versions before the last boundary, and the changes since. They count as one while its day lasts.
        let (mut before, mut since) = (Vec::new(), Vec::new());
        for change in &self.changes {
            let boundary = versions.last().map(|last: &Version| last.to.unwrap_or(last.from));
            let instant = self.instant(change.time.max(boundary.map_or(0, |boundary| boundary + 1)));
            if boundary != Some(instant) {
                (before, since) = (versions, Vec::new());
            }
            since.push(change.clone());
            versions = before.clone();
            self.fold(&mut versions, &since, instant);
        }
        versions
    }

    /// Applies the changes of one instant, of which only the outcome counts.
    fn fold(&self, versions: &mut Vec<Version>, changes: &[Change], instant: i64) {
        let is_new = versions.is_empty();
        let was_live = versions.last().is_some_and(|last| last.to.is_none() && !last.is_marker);
        let before = versions.last().map(|last| last.state.clone()).unwrap_or_default();
        let (mut state, mut live) = (before.clone(), was_live);
        for change in changes {
            match &change.fields {
                None if live && state.owners.values().any(|owner| *owner < change.source) => {}
                None => (state, live) = (before.clone(), false),
                Some(_) if change.source == FACTS && (live || !is_new) => {}
                Some(fields) => {
                    if !live {
                        state.owners.clear();
                    }
                    self.overlay(&mut state, fields, change.source);
                    live = true;
                }
            }
        }
        let fills_placeholder = before.inferred && !state.inferred;
        let differs = |name: &str| !self.same(&before.get(name), &state.get(name));
        let starts = !was_live || (!fills_placeholder && (differs("tier") || differs("city")));
        if !is_new && !fills_placeholder {
            let mut kept: Vec<_> =
                ["tier", "city", "phone"].into_iter().filter(|name| !starts && !differs(name)).collect();
            kept.extend((!starts).then_some("untracked"));
            kept.extend((!differs("everywhere")).then_some("everywhere"));
            if differs(self.settings.previous_of) {
                state.values.insert("previous", before.get(self.settings.previous_of));
            }
            state.values.extend(kept.into_iter().map(|name| (name, before.get(name))));
        }
        match (live, versions.last_mut()) {
            (false, _) if !was_live => {}
            (true, Some(last)) if !starts => last.state = state,
            (_, last) => {
                last.map(|last| last.to.get_or_insert(instant));
                if live || self.settings.on_delete == "mark" {
                    let state = if live { state } else { before };
                    versions.push(Version { state, from: instant, to: None, is_marker: !live });
                }
            }
        }
    }

    fn overlay(&self, state: &mut State, fields: &BTreeMap<&'static str, Value>, source: usize) {
        for (name, value) in fields {
            let is_fixed = *name == "fixed" && state.values.contains_key(name) && !state.inferred;
            if is_fixed || state.owners.get(name).is_some_and(|owner| *owner < source) {
                continue;
            }
            state.values.insert(name, value.clone());
            if self.settings.priority.contains(name) && source != FACTS {
                state.owners.insert(name, source);
            }
        }
        state.inferred = source == FACTS;
    }

    fn same(&self, a: &Value, b: &Value) -> bool {
        a == b || (self.settings.ignore_case && a.to_string().eq_ignore_ascii_case(&b.to_string()))
    }

    fn instant(&self, time: i64) -> i64 {
        if self.settings.by_date { time / DAY * DAY } else { time }
    }
}

impl State {
    fn get(&self, name: &str) -> Value {
        self.values.get(name).cloned().unwrap_or_else(|| if name == "city" { "nowhere".into() } else { Value::Null })
    }
}
