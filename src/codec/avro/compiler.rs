//! Turns a writer's schema into a program. Every name is matched here, and none when a record is read.

use super::program::{Program, Step};
use crate::codec::debezium::{Added, Form, SOURCE_FIELDS, Wire, is_notice};
use crate::config::{Match, Source};
use crate::dimension::{Code, Fault};
use crate::registry::{Leaf, Member, Node, WriterSchema};

/// Unions of records that hold each other could otherwise multiply without end.
const MOST_STEPS: usize = 100_000;

/// The slots after those of the wanted fields.
pub mod extra {
    /// How many fields the outermost record has, or null in place of it.
    pub const ROOT: usize = 0;
    pub const AFTER: usize = 1;
    pub const BEFORE: usize = 2;
    pub const OP: usize = 3;
    /// The first of Debezium's `SOURCE_FIELDS`, or of what is `Added` to a flattened record.
    pub const SOURCE: usize = 4;
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Row,
    /// A key that is no record is the value of `only_field`.
    Key {
        only_field: Option<usize>,
    },
    Envelope,
}

#[derive(Debug)]
pub struct Compiled {
    pub main: Program,
    /// Reads an envelope's `before` as the row.
    pub before: Option<Program>,
    pub shape: Shape,
}

/// What a record turns out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Row,
    Envelope,
    Flattened,
    Notice,
}

/// What a record's members are matched against.
#[derive(Clone, Copy)]
enum Scope<'s> {
    /// The wanted fields. The text is the path to the record, with its last dot.
    Row(&'s str),
    Envelope,
    Flattened,
    Origin,
}

struct Compiler<'c> {
    schema: &'c WriterSchema,
    source: &'c Source,
    program: Program,
    /// The wanted fields that the steps so far fill.
    filled: Vec<bool>,
    before: Option<usize>,
}

pub fn compile(schema: &WriterSchema, source: &Source, layout: Layout) -> Result<Compiled, Fault> {
    let mut main = Compiler::new(schema, source);
    let (root, _) = schema.without_null(schema.root);
    let is_record = |member: &Member| matches!(schema.nodes[schema.without_null(member.node).0], Node::Record(_));
    let is_part = |member: &Member| ["before", "after", "source"].contains(&&*member.name) && is_record(member);
    let (shape, scope) = match (layout, &schema.nodes[root]) {
        (Layout::Envelope, Node::Record(members)) if !members.iter().any(is_part) => {
            let is_notice = is_notice(members.len(), |name| members.iter().any(|member| member.name == name));
            if is_notice { (Shape::Notice, Scope::Origin) } else { (Shape::Flattened, Scope::Flattened) }
        }
        (Layout::Envelope, _) => (Shape::Envelope, Scope::Envelope),
        _ => (Shape::Row, Scope::Row("")),
    };
    match (layout, &schema.nodes[root]) {
        (Layout::Key { only_field: Some(field) }, Node::Leaf(_) | Node::Enum(_)) => {
            main.value(schema.root, Some(field));
            main.push(Step::SetCount { slot: main.slot(extra::ROOT), count: 1 });
        }
        _ => main.part(schema.root, scope, Some(extra::ROOT))?,
    }
    let before = main.before.map(|node| {
        let mut before = Compiler::new(schema, source);
        before.part(node, Scope::Row(""), None).map(|()| before.program)
    });
    Ok(Compiled { main: main.program, before: before.transpose()?, shape })
}

impl<'c> Compiler<'c> {
    fn new(schema: &'c WriterSchema, source: &'c Source) -> Self {
        let wanted = source.wanted.fields.len();
        let program = Program { steps: Vec::new(), wires: vec![Wire::Plain; wanted] };
        Self { schema, source, program, filled: vec![false; wanted], before: None }
    }

    /// A row, an envelope or its `source`. `found` is the extra slot that says whether it was there.
    fn part(&mut self, node: usize, scope: Scope<'_>, found: Option<usize>) -> Result<(), Fault> {
        let slot = found.map(|found| self.slot(found));
        match &self.schema.nodes[node] {
            Node::Union(branches) => self.branch(branches, |compiler, branch| compiler.part(branch, scope, found))?,
            Node::Record(members) => {
                self.program.steps.extend(slot.map(|slot| Step::SetCount { slot, count: members.len() as i64 }));
                self.members(members, scope)?;
            }
            Node::Leaf(Leaf::Null) => self.program.steps.extend(slot.map(|slot| Step::SetNull { slot })),
            _ => self.value(node, None),
        }
        Ok(())
    }

    fn members(&mut self, members: &[Member], scope: Scope<'_>) -> Result<(), Fault> {
        for (position, member) in members.iter().enumerate() {
            match (scope, member.name.as_str()) {
                (Scope::Row(prefix), _) => self.field(member, prefix, position)?,
                (Scope::Flattened, name) => {
                    let slot = Added::slot(name).map(|slot| self.slot(extra::SOURCE + slot));
                    self.program.steps.extend(slot.map(|slot| Step::Peek { node: member.node, slot }));
                    self.field(member, "", position)?;
                }
                (Scope::Envelope, "after") => self.part(member.node, Scope::Row(""), Some(extra::AFTER))?,
                (Scope::Envelope, "source") => self.part(member.node, Scope::Origin, None)?,
                (Scope::Envelope, "op") => self.value(member.node, Some(self.slot(extra::OP))),
                (Scope::Envelope, "before") => {
                    self.before = Some(member.node);
                    self.push(Step::SetRest { slot: self.slot(extra::BEFORE) });
                    self.value(member.node, None);
                }
                (Scope::Envelope, _) => self.value(member.node, None),
                (Scope::Origin, name) => {
                    let index = Match::among(&SOURCE_FIELDS, name).wanted;
                    self.value(member.node, index.map(|index| self.slot(extra::SOURCE + index)));
                }
            }
            if self.program.steps.len() > MOST_STEPS {
                return Err(Code::TooLarge.because(format_args!("its schema has more than {MOST_STEPS} fields")));
            }
        }
        Ok(())
    }

    fn field(&mut self, member: &Member, prefix: &str, position: usize) -> Result<(), Fault> {
        let path = format!("{prefix}{}", member.name);
        let Match { wanted, inside } = self.source.wanted.find(&path, prefix.is_empty().then_some(position));
        if let Some(slot) = wanted.filter(|slot| std::mem::replace(&mut self.filled[*slot], true)) {
            return Err(self.source.wanted.ambiguous(slot));
        }
        if !inside.is_empty() {
            self.program.steps.extend(wanted.map(|slot| Step::Peek { node: member.node, slot }));
            return self.take_apart(member.node, &(path + "."), &inside);
        }
        self.value(member.node, wanted);
        // Connect's times mean the same here as in JSON, whatever logical type its converter has added.
        let form = member.connect_name.as_deref().and_then(|name| Form::named(name, None));
        match (form, wanted, self.program.steps.last_mut()) {
            (
                Some(form @ (Form::Days | Form::Clock { .. } | Form::Time { .. })),
                Some(slot),
                Some(Step::Leaf { leaf, .. }),
            ) if matches!(leaf, Leaf::Int | Leaf::Long | Leaf::Date | Leaf::Time { .. } | Leaf::Timestamp { .. }) => {
                self.program.wires[slot] = Wire::One(form);
                *leaf = if form == Form::Days { Leaf::Int } else { Leaf::Long };
            }
            (Some(form @ (Form::Bits | Form::Iso | Form::Structured)), Some(slot), _) => {
                self.program.wires[slot] = Wire::One(form);
            }
            _ => {}
        }
        Ok(())
    }

    /// A value with wanted fields inside. Where it is null, so are they.
    fn take_apart(&mut self, node: usize, prefix: &str, inside: &[usize]) -> Result<(), Fault> {
        match &self.schema.nodes[node] {
            Node::Union(branches) => {
                self.branch(branches, |compiler, branch| compiler.take_apart(branch, prefix, inside))?;
            }
            Node::Record(members) => self.members(members, Scope::Row(prefix))?,
            Node::Leaf(Leaf::Null) => {
                self.program.steps.extend(inside.iter().map(|slot| Step::SetNull { slot: *slot }))
            }
            Node::Map(values) => {
                let (wanted, depth) = (&self.source.wanted, prefix.matches('.').count());
                let keys = inside.iter().filter_map(|slot| {
                    let key = wanted.fields[*slot].name.splitn(depth + 1, '.').nth(depth)?;
                    Some((key.to_owned(), wanted.find(&format!("{prefix}{key}"), None).wanted?))
                });
                let case_sensitive = self.source.spec.matching.case_sensitive;
                self.push(Step::Entries { values: *values, keys: keys.collect(), case_sensitive });
            }
            _ => self.value(node, None),
        }
        Ok(())
    }

    fn branch(
        &mut self,
        branches: &[usize],
        mut compile: impl FnMut(&mut Self, usize) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (fork, filled_before) = (self.push(Step::Branch(Vec::new())), self.filled.clone());
        let (mut starts, mut ends, mut filled_by_any) = (Vec::new(), Vec::new(), filled_before.clone());
        for branch in branches {
            self.filled.clone_from(&filled_before);
            starts.push(self.program.steps.len());
            compile(self, *branch)?;
            ends.push(self.push(Step::Jump(0)));
            filled_by_any.iter_mut().zip(&self.filled).for_each(|(by_any, by_this)| *by_any |= by_this);
        }
        let steps = &mut self.program.steps;
        for end in ends {
            steps[end] = Step::Jump(steps.len());
        }
        (steps[fork], self.filled) = (Step::Branch(starts), filled_by_any);
        Ok(())
    }

    fn value(&mut self, node: usize, slot: Option<usize>) {
        let (inner, null) = self.schema.without_null(node);
        self.push(match self.schema.nodes[inner] {
            Node::Leaf(leaf) => Step::Leaf { leaf, null, slot },
            _ => Step::Nested { node, slot },
        });
    }

    /// Returns the step's place.
    fn push(&mut self, step: Step) -> usize {
        self.program.steps.push(step);
        self.program.steps.len() - 1
    }

    fn slot(&self, extra: usize) -> usize {
        self.filled.len() + extra
    }
}
