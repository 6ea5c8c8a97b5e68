//! Reads the server's answer to one call.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::{Stub, exception::Exception};
use crate::{
    Error, Malformed, Value,
    java::{Graph, Item, STREAM_HEADER, read_object, tag},
};

const RETURN: u8 = 0x51;
/// The length of the outcome and of an id for the server's garbage collector, which is ignored.
const HEADER_BYTES: u8 = 15;
const RETURNED: u8 = 1;
const THREW: u8 = 2;

pub enum Outcome {
    Returned(Reply),
    Threw(Exception),
}

/// What a method returned.
pub struct Reply {
    graph: Graph,
    root: Item,
}

impl Outcome {
    /// A reply has no length, so this reads exactly to the end of its object.
    pub async fn read(
        input: &mut (impl AsyncRead + Send + Unpin),
        is_void: bool,
    ) -> Result<Self, Error> {
        let mut start = [0; 7];
        input.read_exact(&mut start).await?;
        let [kind, stream_header @ .., block, length] = start;
        if (kind, stream_header, block, length) != (RETURN, STREAM_HEADER, tag::BLOCK, HEADER_BYTES)
        {
            return Err(Malformed::Unexpected("start of a reply").into());
        }

        let mut header = [0; HEADER_BYTES as usize];
        input.read_exact(&mut header).await?;

        match header[0] {
            RETURNED if is_void => Ok(Self::Returned(Reply {
                graph: Graph::default(),
                root: Item::Null,
            })),
            RETURNED => {
                let (graph, root) = read_object(input).await?;
                Ok(Self::Returned(Reply { graph, root }))
            }
            THREW => {
                let (graph, root) = read_object(input).await?;
                Ok(Self::Threw(Exception::of(&graph, &root)?))
            }
            _ => Err(Malformed::Unexpected("kind of reply").into()),
        }
    }
}

impl Reply {
    pub fn value(&self) -> Result<Value, Error> {
        Ok(Value::of(&self.graph, &self.root)?)
    }

    pub fn stub(&self) -> Result<Stub, Error> {
        let stub = Stub::of(&self.graph, &self.root);
        Ok(stub.ok_or(Malformed::Unexpected("object in place of a stub"))?)
    }
}
