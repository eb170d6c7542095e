//! The calls that we make to a registry with Confluent's REST API.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, TlsProvider};
use url::Url;

use super::{Answer, RegistryError, SchemaId};

const TIMEOUT: Duration = Duration::from_secs(5);
const MOST_RESPONSE_BYTES: u64 = 4 << 20;
const MOST_REFERENCES: usize = 256;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

#[derive(Debug)]
pub struct Server {
    /// HTTP or HTTPS, with no login in it.
    pub url: Url,
    pub login: Option<Login>,
    pub ca_file: Option<PathBuf>,
    /// The files of a client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Debug)]
pub enum Login {
    Basic { username: String, password: SecretString },
    Token(SecretString),
    TokenFile(PathBuf),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Reference {
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Registered {
    id: i32,
}

/// The body of a response that says what is wrong with a request.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Objection {
    error_code: u32,
    message: String,
}

type Reply<T> = Result<T, (u16, Objection)>;

impl Server {
    pub(super) fn fetch(&self, id: SchemaId) -> Result<Answer, RegistryError> {
        let stored: Stored = match self.lookup(id)? {
            Ok(stored) => stored,
            Err((404, objection)) if objection.names_what_is_missing() => return Ok(Answer::Unknown),
            // A registry that predates GUIDs has no such path. Any other server knows no numbers either.
            Err((404, _)) if matches!(id, SchemaId::Guid(_)) => {
                return self.fetch(SchemaId::Number(i32::MAX)).map(|_| Answer::Unknown);
            }
            Err((status, _)) => return Err(self.refusal(status)),
        };
        if stored.schema_type.as_ref().is_some_and(|kind| kind != "AVRO") {
            return Ok(Answer::Unusable("it is not an Avro schema".into()));
        }
        let mut texts = Vec::new();
        self.gather(stored, &mut Vec::new(), &mut texts)?;
        Ok(Answer::parse(&texts))
    }

    pub(super) fn register(&self, subject: &str, schema: &str) -> Result<i32, RegistryError> {
        let post = |path: &[&str]| self.call::<Registered>(path, Some(serde_json::json!({"schema": schema})));
        let (status, objection) = match post(&["subjects", subject, "versions"])? {
            Ok(registered) => return Ok(registered.id),
            Err(refusal) => refusal,
        };
        // A login that may only read can still use a schema that someone else has registered.
        if let Ok(registered) = post(&["subjects", subject])? {
            return Ok(registered.id);
        }
        let said: String = objection.message.chars().filter(|letter| !letter.is_control()).take(400).collect();
        Err(match status {
            409 => RegistryError::Refused(format!(
                "{self} finds the new schema of subject {subject} incompatible with the old ({said}). Undo the change \
                 to the columns, or relax the subject's compatibility level"
            )),
            422 => RegistryError::Refused(format!("{self} does not take the schema of subject {subject}: {said}")),
            403 => RegistryError::Refused(format!("{self} does not let this login write subject {subject}; allow it")),
            _ => self.refusal(status),
        })
    }

    fn lookup(&self, id: SchemaId) -> Result<Reply<Stored>, RegistryError> {
        let kind = if matches!(id, SchemaId::Guid(_)) { "guids" } else { "ids" };
        self.call(&["schemas", kind, &id.to_string()], None)
    }

    /// Adds the texts of a schema's references, and then its own.
    fn gather(&self, stored: Stored, seen: &mut Vec<Reference>, texts: &mut Vec<String>) -> Result<(), RegistryError> {
        for reference in stored.references.unwrap_or_default() {
            if seen.contains(&reference) {
                continue;
            }
            let Reference { subject, version } = reference.clone();
            let refused = |why: &str| {
                RegistryError::Refused(format!("a schema refers to version {version} of subject {subject:?}, {why}"))
            };
            if seen.len() == MOST_REFERENCES {
                return Err(refused(&format!("which is past the limit of {MOST_REFERENCES} references")));
            }
            seen.push(reference);
            match self.call(&["subjects", &subject, "versions", &version.to_string()], None)? {
                Ok(referred) => self.gather(referred, seen, texts)?,
                Err((404, _)) => return Err(refused(&format!("which {self} lacks; bring it back"))),
                Err((status, _)) => return Err(self.refusal(status)),
            }
        }
        texts.push(stored.schema);
        Ok(())
    }

    /// A GET, or a POST of `body`.
    fn call<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: Option<serde_json::Value>,
    ) -> Result<Reply<T>, RegistryError> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(path);
        let mut request = ureq::http::Request::builder().uri(url.as_str());
        request = request.header("accept", format!("{MEDIA_TYPE}, application/json"));
        if let Some(login) = &self.login {
            request = request.header("authorization", login.header()?);
        }
        let agent = self.agent()?;
        let response = match body {
            Some(body) => request
                .method("POST")
                .header("content-type", MEDIA_TYPE)
                .body(body.to_string())
                .map(|post| agent.run(post)),
            None => request.body(()).map(|get| agent.run(get)),
        };
        let unsendable = |_| RegistryError::Refused("the `schema_registry` token is not one line of text".into());
        let mut response = response.map_err(unsendable)?.map_err(|error| self.failure(&error))?;
        let status = response.status().as_u16();
        let body = response.body_mut().with_config().limit(MOST_RESPONSE_BYTES).read_to_vec();
        let body = body.map_err(|error| self.failure(&error))?;
        match status {
            200..300 => serde_json::from_slice(&body).map(Ok).map_err(|_| self.refusal(status)),
            408 | 429 | 500.. => Err(RegistryError::Outage(format!("{self} answers with status {status}"))),
            _ => Ok(Err((status, serde_json::from_slice(&body).unwrap_or_default()))),
        }
    }

    /// Calls are rare, so each reads the files anew and so follows their rotation.
    fn agent(&self) -> Result<ureq::Agent, RegistryError> {
        let roots = self.ca_file.as_deref().map(certificates).transpose()?;
        let identity = self.identity.as_ref().map(|(chain, key)| {
            let no_key = |_| RegistryError::Refused(format!("{} holds no private key in PEM", key.display()));
            Ok(ClientCert::new_with_certs(&certificates(chain)?, PrivateKey::from_pem(&read(key)?).map_err(no_key)?))
        });
        let tls = TlsConfig::builder()
            .provider(TlsProvider::NativeTls)
            .root_certs(roots.map_or(RootCerts::PlatformVerifier, |roots| RootCerts::new_with_certs(&roots)))
            .client_cert(identity.transpose()?);
        let config = ureq::Agent::config_builder().http_status_as_error(false).timeout_global(Some(TIMEOUT));
        // A redirect could take the login to another host.
        Ok(config.max_redirects(0).tls_config(tls.build()).build().new_agent())
    }

    fn failure(&self, error: &ureq::Error) -> RegistryError {
        let cause = error.to_string();
        match error {
            ureq::Error::BodyExceedsLimit(_) => RegistryError::Refused(format!(
                "{self} answers with more than {MOST_RESPONSE_BYTES} bytes, which is the limit for a schema"
            )),
            _ if ["certificate", "unknown ca", "PKCS"].iter().any(|word| cause.contains(word)) => {
                RegistryError::Refused(format!(
                    "TLS with {self} fails: {cause}; check `ca_file`, `cert_file` and `key_file` in `schema_registry`"
                ))
            }
            _ => RegistryError::Outage(format!("{self} is out of reach: {cause}")),
        }
    }

    fn refusal(&self, status: u16) -> RegistryError {
        RegistryError::Refused(match status {
            401 | 403 => format!(
                "{self} refused the login (status {status}); check `username` and `password`, or `token`, in \
                 `schema_registry`, and what that login may read"
            ),
            _ => format!("{self} does not answer as a registry does (status {status}); check its `url`, path and all"),
        })
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the schema registry at {}", &self.url[..url::Position::AfterPath])
    }
}

impl Login {
    fn header(&self) -> Result<String, RegistryError> {
        Ok(match self {
            Self::Basic { username, password } => {
                let pair = format!("{username}:{}", password.expose_secret());
                format!("Basic {}", base64_simd::STANDARD.encode_to_string(pair))
            }
            Self::Token(token) => format!("Bearer {}", token.expose_secret()),
            Self::TokenFile(path) => format!("Bearer {}", String::from_utf8_lossy(&read(path)?).trim()),
        })
    }
}

impl Objection {
    /// A registry's own codes have five digits. A plain 404 comes from a wrong URL, which says nothing of the id.
    fn names_what_is_missing(&self) -> bool {
        self.error_code / 100 == 404
    }
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>, RegistryError> {
    let pem = read(path)?;
    let certificate = |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
    let found: Vec<_> = ureq::tls::parse_pem(&pem).filter_map(certificate).collect();
    let none = || RegistryError::Refused(format!("{} holds no certificate in PEM", path.display()));
    Some(found).filter(|found| !found.is_empty()).ok_or_else(none)
}

fn read(path: &Path) -> Result<Vec<u8>, RegistryError> {
    std::fs::read(path).map_err(|error| {
        RegistryError::Refused(format!("cannot read {}, which `schema_registry` names: {error}", path.display()))
    })
}
