//! A reference to an object on the server.

use crate::java::{Graph, Item};

pub type ObjectId = [u8; 22];

const REMOTE_OBJECT: &str = "java.rmi.server.RemoteObject";
const TLS_SOCKET_FACTORY: &str = "javax.rmi.ssl.SslRMIClientSocketFactory";

/// A stub also names a host, which is left out: to follow it could send the password elsewhere.
///
/// Whoever knows a session's id needs no login, so a stub has no `Debug`.
pub struct Stub {
    pub port: u16,
    pub id: ObjectId,
    pub uses_tls: bool,
}

impl Stub {
    pub const REGISTRY_ID: ObjectId = [0; 22];

    pub fn of(graph: &Graph, root: &Item) -> Option<Self> {
        // A stub that is a dynamic proxy keeps the reference in its handler.
        let mut object = graph.object(root)?;
        if let Some(handler) = object.field("h") {
            object = graph.object(handler)?;
        }

        // A socket factory stands between the port and the id, and so cuts the bytes in two.
        let mut bytes = Vec::new();
        let mut uses_tls = false;
        for item in object.custom_data(REMOTE_OBJECT)? {
            match item {
                Item::Block(block) => bytes.extend_from_slice(block),
                factory => uses_tls = graph.object(factory)?.is_a(TLS_SOCKET_FACTORY),
            }
        }

        let (kind, rest) = split_text(&bytes)?;
        let rest = match kind {
            b"UnicastRef" => rest,
            // One more byte says whether there is a socket factory.
            b"UnicastRef2" => rest.get(1..)?,
            _ => return None,
        };
        let (_host, rest) = split_text(rest)?;
        let (port, rest) = rest.split_first_chunk()?;

        Some(Self {
            port: i32::from_be_bytes(*port).try_into().ok()?,
            id: *rest.first_chunk()?,
            uses_tls,
        })
    }
}

/// The bytes of a text that starts with its length, and what follows it.
fn split_text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*length).into())
}
