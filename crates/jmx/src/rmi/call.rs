//! The remote methods of the registry and of a JMX server, with their arguments written out.

use secrecy::ExposeSecret;

use super::stub::ObjectId;
use crate::{
    Argument, Login,
    java::{STREAM_HEADER, Writer, tag},
};

const CALL: u8 = 0x50;
/// The length of an object id, an operation's number and a hash.
const HEADER_BYTES: u8 = 34;

/// The registry numbers its methods, and has one hash for them all.
const LOOKUP_NUMBER: i32 = 2;
const REGISTRY_HASH: u64 = 0x4415_4dc9_d4e6_3bdf;

/// Every other method has this number, and is known by the hash of its signature.
const BY_HASH: i32 = -1;
const NEW_CLIENT: u64 = 0xf0e0_74ea_ad0c_aea8;
const GET_ATTRIBUTE: u64 = 0xf0e0_500a_394d_7215;
const SET_ATTRIBUTE: u64 = 0x5d84_5744_730a_fe0c;
const INVOKE: u64 = 0x13e7_d694_17e5_da20;
const CLOSE: u64 = 0xbe2e_5bc7_809d_0dcc;

/// A call may hold a password or a user's text, so it has no `Debug`.
pub struct Call {
    number: i32,
    hash: u64,
    arguments: Writer,
    /// A void method's reply holds no object, and nothing in it says so.
    pub(super) is_void: bool,
}

impl Call {
    pub fn lookup() -> Self {
        let mut call = Self::by_hash(REGISTRY_HASH);
        call.number = LOOKUP_NUMBER;
        call.arguments.text("jmxrmi");
        call
    }

    pub fn new_client(login: Option<&Login>) -> Self {
        let mut call = Self::by_hash(NEW_CLIENT);
        match login {
            Some(login) => {
                let credentials = [login.username.as_str(), login.password.expose_secret()];
                call.arguments.text_array(&credentials);
            }
            None => call.arguments.null(),
        }
        call
    }

    // The last argument of the next three methods is a subject to act for, which is never given.

    pub fn get_attribute(bean: &str, attribute: &str) -> Self {
        let mut call = Self::by_hash(GET_ATTRIBUTE);
        call.arguments.object_name(bean);
        call.arguments.text(attribute);
        call.arguments.null();
        call
    }

    pub fn set_attribute(bean: &str, attribute: &str, value: Argument<'_>) -> Self {
        let mut setting = Writer::default();
        setting.attribute(attribute, value);

        let mut call = Self::by_hash(SET_ATTRIBUTE);
        call.is_void = true;
        call.arguments.object_name(bean);
        call.arguments.marshalled(&setting);
        call.arguments.null();
        call
    }

    pub fn invoke(bean: &str, operation: &str, arguments: &[Argument<'_>]) -> Self {
        let mut values = Writer::default();
        values.object_array(arguments);
        let types: Vec<&str> = arguments.iter().map(Argument::java_type).collect();

        let mut call = Self::by_hash(INVOKE);
        call.arguments.object_name(bean);
        call.arguments.text(operation);
        call.arguments.marshalled(&values);
        call.arguments.text_array(&types);
        call.arguments.null();
        call
    }

    pub fn close() -> Self {
        let mut call = Self::by_hash(CLOSE);
        call.is_void = true;
        call
    }

    fn by_hash(hash: u64) -> Self {
        Self {
            number: BY_HASH,
            hash,
            arguments: Writer::default(),
            is_void: false,
        }
    }

    /// The whole message, so that it leaves in one write.
    pub(super) fn message_to(&self, target: &ObjectId) -> Vec<u8> {
        let mut message = vec![CALL];
        message.extend(STREAM_HEADER);
        message.extend([tag::BLOCK, HEADER_BYTES]);
        message.extend(target);
        message.extend(self.number.to_be_bytes());
        message.extend(self.hash.to_be_bytes());
        message.extend(self.arguments.bytes());
        message
    }
}
