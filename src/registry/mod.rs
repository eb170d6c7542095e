//! Avro schemas: where they are kept, and what they say.
//!
//! One `Registry` serves the whole process and remembers its answers. It asks on a thread of its own, so a worker waits
//! only as long as it chooses to, and finds the answer there when it comes back.

mod folder;
mod http;
mod schema;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
pub use http::{Login, Server};
pub use schema::{Leaf, Member, Node, WriterSchema};
use uuid::Uuid;

/// How long one request may hold up a worker.
const BRIEF_WAIT: Duration = Duration::from_millis(250);
/// How long an outage is sat out by those that have nothing else to do.
const LONG_WAIT: Duration = Duration::from_secs(20);
const ASK_AGAIN_AFTER_ERROR: Duration = Duration::from_millis(500);
const ASK_AGAIN_IF_UNKNOWN: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Registry {
    store: Store,
    memory: Mutex<Memory>,
    answered: Condvar,
}

#[derive(Debug)]
pub enum Store {
    Server(Server),
    /// A folder of files, each named after its id.
    Folder(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(i32),
    Guid(Uuid),
}

/// How long a caller can wait for a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// It has other work, and will ask again.
    Brief,
    Long,
}

/// Why the registry gave no answer. It is never the fault of a record, and its text holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RegistryError {
    /// Asking again later may help.
    #[error("{0}")]
    Outage(String),
    /// Someone must act. The message has the remedy.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Debug)]
pub enum Answer {
    Found(Arc<WriterSchema>),
    Unknown,
    /// The id stands for something that cannot be read as Avro, for this reason.
    Unusable(String),
}

#[derive(Debug, Default)]
struct Memory {
    answers: HashMap<SchemaId, Remembered>,
    /// When the one request under way began.
    asking_since: Option<Instant>,
}

#[derive(Debug)]
struct Remembered {
    answer: Result<Answer, RegistryError>,
    /// An answer starts to age when it is first collected, so that a slow caller does not miss it.
    collected: Option<Instant>,
}

impl Registry {
    /// Touches neither the network nor any file.
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { store, memory: Mutex::default(), answered: Condvar::new() })
    }

    pub fn schema(self: &Arc<Self>, id: SchemaId, patience: Patience) -> Result<Answer, RegistryError> {
        match patience {
            Patience::Brief => self.await_answer(id, BRIEF_WAIT),
            Patience::Long => sit_out_outage(|| self.await_answer(id, LONG_WAIT)),
        }
    }

    /// Returns the schema's id. Registering a schema again changes nothing.
    pub fn register(&self, subject: &str, schema: &str) -> Result<i32, RegistryError> {
        match &self.store {
            Store::Server(server) => sit_out_outage(|| server.register(subject, schema)),
            Store::Folder(path) => folder::register(path, schema),
        }
    }

    fn await_answer(self: &Arc<Self>, id: SchemaId, wait: Duration) -> Result<Answer, RegistryError> {
        let mut memory = self.memory();
        loop {
            if let Some(known) = memory.answers.get_mut(&id).filter(|known| known.is_fresh()) {
                known.collected.get_or_insert_with(Instant::now);
                return known.answer.clone();
            }
            let since = *memory.asking_since.get_or_insert_with(|| {
                let registry = self.clone();
                std::thread::spawn(move || registry.ask(id));
                Instant::now()
            });
            let Some(left) = wait.checked_sub(since.elapsed()) else {
                return Err(RegistryError::Outage(format!("{} has not answered yet", self.store)));
            };
            memory = self.answered.wait_timeout(memory, left).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn ask(&self, id: SchemaId) {
        let answer = match &self.store {
            Store::Server(server) => server.fetch(id),
            Store::Folder(path) => folder::fetch(path, id),
        };
        let mut memory = self.memory();
        memory.answers.retain(|_, known| known.is_fresh());
        memory.answers.insert(id, Remembered { answer, collected: None });
        memory.asking_since = None;
        self.answered.notify_all();
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Answer {
    /// `texts` are the schemas that the last one refers to, each after its own references, and then that one.
    fn parse(texts: &[String]) -> Self {
        WriterSchema::parse(texts).map_or_else(Self::Unusable, |schema| Self::Found(Arc::new(schema)))
    }
}

impl Remembered {
    fn is_fresh(&self) -> bool {
        let life = match self.answer {
            Ok(Answer::Found(_) | Answer::Unusable(_)) => return true,
            Ok(Answer::Unknown) => ASK_AGAIN_IF_UNKNOWN,
            Err(_) => ASK_AGAIN_AFTER_ERROR,
        };
        self.collected.is_none_or(|collected| collected.elapsed() < life)
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
        }
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server(server) => server.fmt(f),
            Self::Folder(path) => write!(f, "the schema folder {}", path.display()),
        }
    }
}

fn sit_out_outage<T>(attempt: impl Fn() -> Result<T, RegistryError>) -> Result<T, RegistryError> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(RegistryError::Outage(trouble)) if start.elapsed() < LONG_WAIT => {
                tracing::warn!("{trouble}; trying again");
                std::thread::sleep(ASK_AGAIN_AFTER_ERROR + start.elapsed() / 2);
            }
            outcome => return outcome,
        }
    }
}
