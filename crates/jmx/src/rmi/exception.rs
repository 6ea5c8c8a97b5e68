//! What a remote method threw, and which of our errors that is.

use crate::{
    Error, Malformed,
    java::{Graph, Item, Object},
};

/// The fields in which the JDK's exceptions keep their cause.
const CAUSE_FIELDS: [&str; 5] = ["detail", "runtimeException", "exception", "error", "cause"];
/// Causes may form a circle.
const MAX_CAUSES: usize = 16;

const SECURITY_EXCEPTION: &str = "java.lang.SecurityException";
/// All that sets a `readonly` user's refusal apart from any other is this text of the JDK's.
const READ_ONLY_MESSAGE: &str = "Invalid access level";

pub struct Exception {
    outermost: Thrown,
    causes: Vec<Thrown>,
}

struct Thrown {
    class: String,
    message: Option<String>,
}

impl Exception {
    pub fn of(graph: &Graph, root: &Item) -> Result<Self, Malformed> {
        let Some(mut object) = graph.object(root) else {
            return Err(Malformed::Unexpected("value in place of an exception"));
        };
        let outermost = Thrown::of(graph, object);

        let mut causes = Vec::new();
        while causes.len() < MAX_CAUSES
            && let Some(cause) = cause_of(graph, object)
        {
            causes.push(Thrown::of(graph, cause));
            object = cause;
        }
        Ok(Self { outermost, causes })
    }

    /// After an exception of RMI's own, the server drops the connection.
    pub fn ends_connection(&self) -> bool {
        self.outermost.class.starts_with("java.rmi.")
    }

    fn chain(&self) -> impl DoubleEndedIterator<Item = &Thrown> {
        [&self.outermost].into_iter().chain(&self.causes)
    }
}

impl Thrown {
    fn of(graph: &Graph, object: &Object) -> Self {
        let message = object.field("detailMessage");
        Self {
            class: object.class.name.clone(),
            message: message.and_then(|item| graph.text(item)).map(Into::into),
        }
    }
}

/// An exception without a cause names itself.
fn cause_of<'a>(graph: &'a Graph, object: &'a Object) -> Option<&'a Object> {
    CAUSE_FIELDS
        .iter()
        .filter_map(|name| graph.object(object.field(name)?))
        .find(|cause| !std::ptr::eq(*cause, object))
}

impl From<Exception> for Error {
    fn from(exception: Exception) -> Self {
        if exception.outermost.class == "java.rmi.NoSuchObjectException" {
            return Self::SessionGone;
        }

        let mut chain = exception.chain();
        if let Some(refusal) = chain.find(|thrown| thrown.class == SECURITY_EXCEPTION) {
            let reason = refusal.message.clone().unwrap_or_default();
            if reason.contains(READ_ONLY_MESSAGE) {
                return Self::ReadOnly;
            }
            return Self::Denied(reason);
        }

        // The exceptions round the innermost one only say that it was passed on.
        let telling = exception.chain().rfind(|thrown| thrown.message.is_some());
        let innermost = exception.causes.last().unwrap_or(&exception.outermost);
        let Thrown { class, message } = telling.unwrap_or(innermost);
        Self::Exception {
            class: class.clone(),
            message: message.as_deref().unwrap_or("it gave no reason").into(),
        }
    }
}
