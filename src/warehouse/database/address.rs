//! A database's URL. It prints without its login and its parameters.

use std::fmt;
use std::path::PathBuf;

use secrecy::{ExposeSecret, SecretString};

use super::{Database, DatabaseError};
use crate::config::{ConfigError, require};
use crate::warehouse::Dialect;

#[derive(Clone, Debug)]
pub struct Address {
    driver: Driver,
    /// As the driver takes it.
    url: SecretString,
    tls: Tls,
    shown: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Driver {
    Postgres,
    MySql,
    #[cfg(feature = "odbc")]
    Odbc,
}

/// The URL's `ssl…` parameters, which mean what they do in libpq.
#[derive(Clone, Debug, Default)]
pub(super) struct Tls {
    pub mode: TlsMode,
    pub root_certificate: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TlsMode {
    Disable,
    #[default]
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Address {
    /// Takes `postgresql://…`, `mysql://…`, `mariadb://…`, or `odbc:` and a connection string.
    pub fn parse(url: &str) -> Result<Self, ConfigError> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let (driver, known_as) = match scheme {
            "postgres" | "postgresql" => (Driver::Postgres, "postgresql"),
            "mysql" | "mariadb" => (Driver::MySql, "mysql"),
            "odbc" => return Self::odbc(rest.trim_start_matches('/')),
            _ => Err("a database's URL starts with postgresql://, mysql://, mariadb:// or odbc:".to_owned())?,
        };
        let rest = rest.trim_start_matches("//");
        // Otherwise a part of the password could be taken for the host, and printed.
        let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
        require!(
            !login.contains(['@', '/', '?', '#']),
            "in the login and parameters of a database's URL, write @ as %40, / as %2F, ? as %3F and # as %23"
        );
        let shown = format!("{scheme}://{}", place.split('?').next().unwrap_or_default());
        let (base, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (tls, others) = Tls::take_from(query)?;
        let url = format!("{known_as}://{base}?{}", others.join("&"));
        Ok(Self { driver, url: url.trim_end_matches('?').into(), tls, shown })
    }

    /// `None` for ODBC, where only a connection tells.
    pub fn dialect(&self) -> Option<Dialect> {
        match self.driver {
            Driver::Postgres => Some(Dialect::Postgres),
            Driver::MySql => Some(Dialect::MySql),
            #[cfg(feature = "odbc")]
            Driver::Odbc => None,
        }
    }

    pub fn connect(&self) -> Result<Box<dyn Database>, DatabaseError> {
        let url = self.url.expose_secret();
        let connected = || {
            let mut database = match self.driver {
                Driver::Postgres => super::postgres::connect(url, &self.tls),
                Driver::MySql => super::mysql::connect(url, &self.tls),
                #[cfg(feature = "odbc")]
                Driver::Odbc => super::odbc::connect(url),
            }?;
            database.dialect().session_settings().iter().try_for_each(|setting| database.execute(setting).map(drop))?;
            Ok(database)
        };
        connected().map_err(|error: DatabaseError| error.while_trying(format_args!("connect to {self}")))
    }

    #[cfg(feature = "odbc")]
    fn odbc(attributes: &str) -> Result<Self, ConfigError> {
        Ok(Self { driver: Driver::Odbc, url: attributes.into(), tls: Tls::default(), shown: "the ODBC source".into() })
    }

    #[cfg(not(feature = "odbc"))]
    fn odbc(_: &str) -> Result<Self, ConfigError> {
        Err(ConfigError("this dimstream was built without ODBC; build it with `--features odbc`".into()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

impl Tls {
    /// Also returns the query's other parameters, as they were written.
    fn take_from(query: &str) -> Result<(Self, Vec<&str>), ConfigError> {
        let (mut tls, mut mode, mut others) = (Self::default(), None, Vec::new());
        for pair in query.split('&') {
            let Some((name, value)) = url::form_urlencoded::parse(pair.as_bytes()).next() else { continue };
            match &*name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => tls.root_certificate = Some((&*value).into()),
                "sslcert" => tls.certificate = Some((&*value).into()),
                "sslkey" => tls.key = Some((&*value).into()),
                _ => others.push(pair),
            }
        }
        let has_root = tls.root_certificate.is_some();
        tls.mode = match mode.as_deref() {
            Some("disable") => TlsMode::Disable,
            None if has_root => TlsMode::VerifyFull,
            None | Some("prefer") => TlsMode::Prefer,
            Some("require") if !has_root => TlsMode::Require,
            Some("require" | "verify-ca") => TlsMode::VerifyCa,
            Some("verify-full") => TlsMode::VerifyFull,
            Some(_) => Err("`sslmode` is disable, prefer, require, verify-ca or verify-full".to_owned())?,
        };
        require!(tls.certificate.is_some() == tls.key.is_some(), "`sslcert` and `sslkey` go together");
        Ok((tls, others))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_is_printed() {
        let urls = ["postgresql://etl:hunter2@db:5/mart", "mariadb://etl@db/mart?password=hunter2&sslmode=require"];
        let addresses = urls.map(|url| Address::parse(url).unwrap());
        assert_eq!(addresses.each_ref().map(Address::to_string), ["postgresql://db:5/mart", "mariadb://db/mart"]);
        assert!(!format!("{addresses:?}").contains("hunter2"));
        for url in ["postgresql://etl:a@hunter2@db", "mysql://etl:1/hunter2@db", "etl:hunter2@db", "hunter2"] {
            assert!(!Address::parse(url).unwrap_err().0.contains("hunter2"));
        }
    }
}
