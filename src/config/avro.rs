//! Compiles the settings that say where Avro schemas are.

use std::path::Path;
use std::sync::Arc;

use secrecy::ExposeSecret;
use url::Url;

use super::spec::{Format, RegistrySpec, SourceSpec};
use super::{ConfigError, require};
use crate::registry::{Login, Registry, Server, Store, WriterSchema};

/// Where a source finds the schemas of its records.
#[derive(Clone, Debug, Default)]
pub struct Schemas {
    pub registry: Option<Arc<Registry>>,
    /// For values that name no schema.
    pub value: Option<Arc<WriterSchema>>,
    pub key: Option<Arc<WriterSchema>>,
}

impl RegistrySpec {
    pub fn compile(&self) -> Result<Arc<Registry>, ConfigError> {
        let store = match (&self.url, &self.dir) {
            (Some(url), None) => self.server(url.expose_secret()).map(Store::Server),
            (None, Some(dir)) => Ok(Store::Folder(dir.clone())),
            _ => Err(ConfigError("give either `url` or `dir`".into())),
        };
        store.map(Registry::new).map_err(|error| error.at("schema_registry"))
    }

    /// No message quotes the URL, which may hold a password.
    fn server(&self, url: &str) -> Result<Server, ConfigError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| "`url` must be one address that starts with http:// or https://".to_owned())?;
        require!(self.username.is_some() == self.password.is_some(), "`username` and `password` go together");
        require!(self.cert_file.is_some() == self.key_file.is_some(), "`cert_file` and `key_file` go together");
        let uses_tls = self.ca_file.is_some() || self.cert_file.is_some();
        require!(url.scheme() == "https" || !uses_tls, "`ca_file` and `cert_file` need a `url` with https://");
        let in_url = Some(unescape(url.username())).filter(|username| !username.is_empty());
        let in_url = in_url.map(|username| (username, unescape(url.password().unwrap_or_default()).into()));
        let pairs = in_url.into_iter().chain(self.username.clone().zip(self.password.clone()));
        let mut logins = pairs
            .map(|(username, password)| Login::Basic { username, password })
            .chain(self.token.clone().map(Login::Token))
            .chain(self.token_file.clone().map(Login::TokenFile));
        let login = logins.next();
        require!(logins.next().is_none(), "give one login: in the `url`, or `username`, `token` or `token_file`");
        url.set_username("").and(url.set_password(None)).map_err(|()| "`url` has no host".to_owned())?;
        let identity = self.cert_file.clone().zip(self.key_file.clone());
        Ok(Server { url, login, ca_file: self.ca_file.clone(), identity })
    }
}

impl Schemas {
    pub(super) fn compile(spec: &SourceSpec, registry: Option<&Arc<Registry>>) -> Result<Self, ConfigError> {
        let has_files = spec.schema_file.is_some() || spec.key_schema_file.is_some();
        require!(spec.format == Format::Avro || !has_files, "a schema file needs `format: avro`");
        require!(
            spec.format != Format::Avro || registry.is_some() || spec.schema_file.is_some(),
            "`format: avro` needs the config's `schema_registry`, or the source's `schema_file`"
        );
        let read = |path: &Path| {
            let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
            let schema = text.and_then(|text| WriterSchema::parse(&[text]));
            schema.map(Arc::new).map_err(|cause| format!("cannot read the schema {}: {cause}", path.display()))
        };
        Ok(Self {
            registry: registry.cloned(),
            value: spec.schema_file.as_deref().map(read).transpose()?,
            key: spec.key_schema_file.as_deref().map(read).transpose()?,
        })
    }
}

/// Undoes percent-encoding. The decoder at hand is for forms, where `+` and `&` mean more.
fn unescape(text: &str) -> String {
    let form = format!("={}", text.replace('+', "%2B").replace('&', "%26"));
    url::form_urlencoded::parse(form.as_bytes()).map(|(_, value)| value).collect()
}
