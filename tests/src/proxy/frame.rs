//! As much of the CQL native protocol, version 4, as the proxy needs.

use tokio::{io::AsyncReadExt, net::tcp::OwnedReadHalf};

const HEADER_LENGTH: usize = 9;
const RESPONSE_VERSION: u8 = 0x84;

const ERROR: u8 = 0x00;
pub const QUERY: u8 = 0x07;
const RESULT: u8 = 0x08;
pub const PREPARE: u8 = 0x09;
pub const EXECUTE: u8 = 0x0a;
pub const BATCH: u8 = 0x0d;

const HAS_PAGE_SIZE: u8 = 0x04;
const HAS_PAGING_STATE: u8 = 0x08;

/// Pairs a reply with its request on one connection.
pub type StreamId = [u8; 2];

/// A header (version, flags, stream, opcode and length) and a body.
pub struct Frame(Vec<u8>);

#[derive(Default)]
pub struct Paging {
    pub page_size: Option<i32>,
    pub is_later_page: bool,
}

impl Frame {
    /// Gives nothing once the connection has ended.
    pub async fn read(connection: &mut OwnedReadHalf) -> Option<Self> {
        let mut bytes = vec![0; HEADER_LENGTH];
        connection.read_exact(&mut bytes).await.ok()?;

        let body_length = int(&bytes[5..]) as usize;
        bytes.resize(HEADER_LENGTH + body_length, 0);
        let body = &mut bytes[HEADER_LENGTH..];
        connection.read_exact(body).await.ok()?;
        Some(Self(bytes))
    }

    /// An error whose message is `!`.
    pub fn error(stream: StreamId, code: i32) -> Self {
        let mut body = code.to_be_bytes().to_vec();
        body.extend([0, 1, b'!']);

        let mut bytes = vec![RESPONSE_VERSION, 0, stream[0], stream[1], ERROR];
        bytes.extend((body.len() as u32).to_be_bytes());
        bytes.extend(body);
        Self(bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn flags(&self) -> u8 {
        self.0[1]
    }

    pub fn stream(&self) -> StreamId {
        [self.0[2], self.0[3]]
    }

    pub fn opcode(&self) -> u8 {
        self.0[4]
    }

    pub fn body(&self) -> &[u8] {
        &self.0[HEADER_LENGTH..]
    }

    /// The statement of a QUERY or a PREPARE.
    pub fn text(&self) -> String {
        let body = self.body();
        let length = int(body) as usize;
        String::from_utf8_lossy(&body[4..4 + length]).into()
    }

    /// The id of the prepared statement that an EXECUTE runs.
    pub fn executed_id(&self) -> &[u8] {
        short_bytes(self.body())
    }

    /// The id of a BATCH's first statement, after the batch's type and count and the statement's kind.
    pub fn first_batched_id(&self) -> &[u8] {
        short_bytes(&self.body()[4..])
    }

    /// The id in the reply to a PREPARE, unless the node refused or put something before the result.
    pub fn prepared_id(&self) -> Option<&[u8]> {
        let is_plain_result = self.opcode() == RESULT && self.flags() == 0;
        is_plain_result.then(|| short_bytes(&self.body()[4..]))
    }

    /// The paging of an EXECUTE that has two tokens bound.
    pub fn scan_paging(&self) -> Paging {
        // The id, with its length, and the consistency come before the flags.
        let options = &self.body()[2 + self.executed_id().len() + 2..];
        let flags = options[0];

        // The flags, the count of values and two tokens with their lengths come before the page size.
        let page_size_offset = 1 + 2 + 2 * (4 + 8);
        Paging {
            page_size: (flags & HAS_PAGE_SIZE != 0).then(|| int(&options[page_size_offset..])),
            is_later_page: flags & HAS_PAGING_STATE != 0,
        }
    }
}

fn int(bytes: &[u8]) -> i32 {
    i32::from_be_bytes(bytes[..4].try_into().unwrap())
}

fn short_bytes(bytes: &[u8]) -> &[u8] {
    let length = usize::from(u16::from_be_bytes([bytes[0], bytes[1]]));
    &bytes[2..2 + length]
}
