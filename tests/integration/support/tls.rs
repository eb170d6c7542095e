//! Certificates for the servers and clients of a test.

use std::path::Path;
use std::process::Command;

use super::Process;

/// Writes `NAME.pem`, good for 127.0.0.1, and `NAME.key`. `options` are openssl's: with `-noenc` alone, the certificate
/// signs itself and the key has no passphrase.
pub fn certify(folder: &Path, name: &str, options: &str) {
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem {options}"
    );
    Process::run(Command::new("openssl").args(line.split(' ')).current_dir(folder)).exits(0);
}
