//! A username and its password, for CQL or for JMX.

use secrecy::SecretString;

#[derive(Clone)]
pub struct Login {
    pub username: String,
    pub password: SecretString,
}
