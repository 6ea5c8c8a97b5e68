//! What a rule sees of a statement, and what it can do to it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
};

use tokio::{sync::watch, task};

use super::frame::{self, Frame, Paging};
use crate::{
    point::{self, Place, Point},
    wait::wait_until,
};

/// Error codes for `Fate::Fail`.
pub const OVERLOADED: i32 = 0x1001;
pub const INVALID: i32 = 0x2200;

pub enum Fate {
    Pass,
    /// The node gets the statement, and the connection breaks in place of the reply.
    LoseReply,
    /// The node gets the statement when the gate opens, whatever has become of the client.
    Hold(Gate),
    /// The connection breaks at once, and the node gets the statement when the gate opens.
    BreakAndHold(Gate),
    /// The node never sees the statement, and the client gets this error code.
    Fail(i32),
}

/// Holds statements back until a test opens it.
#[derive(Clone, Default)]
pub struct Gate {
    is_open: watch::Sender<bool>,
    is_reached: watch::Sender<bool>,
    point: Arc<OnceLock<Point>>,
}

impl Gate {
    pub fn open(&self) {
        self.is_open.send_replace(true);
    }

    pub fn is_reached(&self) -> bool {
        *self.is_reached.borrow()
    }

    /// The point of the first statement that has come to the gate.
    pub fn point(&self) -> Option<Point> {
        self.point.get().copied()
    }

    #[track_caller]
    pub fn wait_until_reached(&self) {
        wait_until("a statement to reach the gate", || self.is_reached());
    }

    pub(super) fn mark_reached(&self) {
        self.is_reached.send_replace(true);
    }

    pub(super) async fn opened(&self) {
        let mut changes = self.is_open.subscribe();
        changes.wait_for(|is_open| *is_open).await.unwrap();
    }
}

pub struct Statement<'a> {
    /// For a batch, this is `BATCH` and its first statement.
    pub text: &'a str,
    /// Only a scan has a page size.
    pub page_size: Option<i32>,
    pub is_later_page: bool,
    pub point: Option<Point>,
    values: &'a [u8],
}

impl Statement<'_> {
    /// Whether the statement belongs to this point of a run, and to the table if one is named.
    pub fn is_at(&self, place: impl Into<Place>) -> bool {
        let place = place.into();
        let is_about = |table| point::is_about(table, self.text, self.values);
        self.point == Some(place.point) && place.table.is_none_or(is_about)
    }
}

type Rule = Box<dyn FnMut(&Statement<'_>) -> Fate + Send>;

/// Applies the current rule to the requests of all of a proxy's connections.
#[derive(Default)]
pub(super) struct Interceptor {
    rule: Mutex<Option<Rule>>,
    /// The text of each prepared statement, by its id.
    prepared: Mutex<HashMap<Vec<u8>, String>>,
    last_point: Mutex<Option<Point>>,
}

impl Interceptor {
    pub fn set_rule(&self, rule: Rule) {
        *self.rule.lock().unwrap() = Some(rule);
    }

    pub fn record_prepared(&self, id: &[u8], text: String) {
        self.prepared.lock().unwrap().insert(id.to_vec(), text);
    }

    pub fn fate_of(&self, request: &Frame) -> Fate {
        let Some(text) = self.text_of(request) else {
            return Fate::Pass;
        };

        let is_scan = request.opcode() == frame::EXECUTE
            && text.contains("token(")
            && text.matches('?').count() == 2;
        let paging = if is_scan {
            request.scan_paging()
        } else {
            Paging::default()
        };

        let statement = Statement {
            text: &text,
            page_size: paging.page_size,
            is_later_page: paging.is_later_page,
            point: self.pass_point(&text, request.body()),
            values: request.body(),
        };

        // A rule may block, for instance to call a node.
        let fate = task::block_in_place(|| match self.rule.lock().unwrap().as_mut() {
            Some(rule) => rule(&statement),
            None => Fate::Pass,
        });

        if let (Fate::Hold(gate), Some(point)) = (&fate, statement.point) {
            gate.point.get_or_init(|| point);
        }
        fate
    }

    /// Gives nothing for a request that runs no statement.
    fn text_of(&self, request: &Frame) -> Option<String> {
        match request.opcode() {
            frame::QUERY => Some(request.text()),
            frame::EXECUTE => Some(self.prepared_text(request.executed_id())),
            frame::BATCH => {
                let first = self.prepared_text(request.first_batched_id());
                Some(format!("BATCH {first}"))
            }
            _ => None,
        }
    }

    fn prepared_text(&self, id: &[u8]) -> String {
        let prepared = self.prepared.lock().unwrap();
        prepared.get(id).cloned().unwrap_or_default()
    }

    /// Names the statement's point, and remembers it for the scans that follow.
    fn pass_point(&self, text: &str, values: &[u8]) -> Option<Point> {
        let mut last_point = self.last_point.lock().unwrap();
        let point = Point::of_statement(text, values, *last_point);
        if point.is_some() {
            *last_point = point;
        }
        point
    }
}
