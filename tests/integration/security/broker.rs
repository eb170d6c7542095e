//! One broker with ACLs on and a listener for each kind of login, all of which lead to the user `etl`.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::stand_in::{Request, response, serve};
use crate::support::*;

/// Of every login, and of the client's private key.
pub const SECRET: &str = "Tr0ub4dor-and-3";
pub const TOKEN_SECONDS: u32 = 10;

pub struct Secured {
    /// Its own client is a super user.
    pub cluster: Cluster,
    pub sasl_port: u16,
    pub mutual_port: u16,
    keys: TempDir,
}

/// Hands out unsigned tokens that last a few seconds.
pub struct TokenServer {
    pub url: String,
    pub is_down: Arc<AtomicBool>,
}

pub fn secured() -> &'static Secured {
    static SHARED: LazyLock<Secured> = LazyLock::new(Secured::start);
    &SHARED
}

impl Secured {
    pub fn key_file(&self, name: &str) -> String {
        self.keys.path().join(name).display().to_string()
    }

    fn start() -> Self {
        let (keys, sasl_port, mutual_port) = (temp_folder(), free_port(), free_port());
        certify(keys.path(), "ca", "-noenc");
        certify(keys.path(), "stranger", "-noenc");
        certify(keys.path(), "broker", "-noenc -CA ca.pem -CAkey ca.key");
        certify(keys.path(), "etl", &format!("-passout pass:{SECRET} -CA ca.pem -CAkey ca.key"));
        let read = |name: &str| std::fs::read_to_string(keys.path().join(name)).unwrap();
        std::fs::write(keys.path().join("store.pem"), read("broker.key") + &read("broker.pem")).unwrap();

        let (folder, security) = (keys.path().display(), "org.apache.kafka.common.security");
        let cluster = Cluster::start_with(1, |node| {
            format!(
                "listeners={},SASL_SSL://127.0.0.1:{sasl_port},SSL://127.0.0.1:{mutual_port}
                 listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
                 authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
                 super.users=User:ANONYMOUS
                 ssl.keystore.type=PEM
                 ssl.keystore.location={folder}/store.pem
                 ssl.truststore.type=PEM
                 ssl.truststore.location={folder}/ca.pem
                 ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
                 listener.name.ssl.ssl.client.auth=required
                 sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
                 listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required \
                     user_etl=\"{SECRET}\";
                 listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
                 listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
                 listener.name.sasl_ssl.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule \
                     required unsecuredLoginStringClaim_sub=\"broker\";
                 listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms=3600000",
                node.listeners()
            )
        });
        for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
            let password = format!("{mechanism}=[password={SECRET}]");
            cluster
                .tool("org.apache.kafka.tools.ConfigCommand", &["--alter", "--user", "etl", "--add-config", &password]);
        }
        Self { cluster, sasl_port, mutual_port, keys }
    }
}

impl TokenServer {
    pub fn start() -> Self {
        let is_down = Arc::<AtomicBool>::default();
        let hangs_up = is_down.clone();
        let address = serve(move |request, mut stream| {
            if hangs_up.load(Ordering::Relaxed) {
                return Ok(());
            }
            let (status, body) = answer(request);
            stream.write_all(response(status, &body).as_bytes())
        });
        Self { url: format!("http://{address}/token"), is_down }
    }
}

/// Like some real servers, it quotes the credentials that it refuses.
fn answer(request: &Request) -> (u16, Value) {
    let encoded = request.header("authorization").unwrap_or_default().trim_start_matches("Basic ");
    let login = base64_simd::STANDARD.decode_to_vec(encoded).unwrap_or_default();
    let login = String::from_utf8_lossy(&login);
    if login != format!("etl:{SECRET}") {
        return (401, json!({"error": "invalid_client", "error_description": login}));
    }
    let now = jiff::Timestamp::now().as_second();
    let parts = [json!({"alg": "none"}), json!({"sub": "etl", "iat": now - 1, "exp": now + i64::from(TOKEN_SECONDS)})];
    let [head, claims] = parts.map(|part| base64_simd::URL_SAFE_NO_PAD.encode_to_string(part.to_string()));
    (200, json!({"access_token": format!("{head}.{claims}.")}))
}
