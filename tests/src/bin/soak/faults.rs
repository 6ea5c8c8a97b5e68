//! The kinds of fault, and how often and for how long each strikes.

use std::{thread, time::Duration};

use cassmask_tests::{
    Dice,
    process::{self, Signal},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Of the daemon, or of a step of a backup in shards.
    Kill,
    Pause,
    /// Every connection to the nodes or to the store breaks.
    Cut,
    /// The node also loses its commit log.
    KillNode,
    PauseNode,
}

impl Fault {
    pub fn is_of_node(self) -> bool {
        matches!(self, Self::KillNode | Self::PauseNode)
    }
}

/// A killed node takes many times as long as any other fault, so it is the rarest.
pub const OVER_CQL: [(Fault, usize); 5] = [
    (Fault::Kill, 38),
    (Fault::Pause, 14),
    (Fault::Cut, 26),
    (Fault::KillNode, 4),
    (Fault::PauseNode, 18),
];
pub const OVER_S3: [(Fault, usize); 3] = [(Fault::Kill, 50), (Fault::Pause, 15), (Fault::Cut, 35)];

/// The longest outlasts the nodes' timeouts, and their patience with each other.
const PAUSE_MILLIS: [u64; 12] = [
    20, 50, 50, 100, 200, 200, 500, 500, 1000, 1000, 2500, 12_000,
];

/// `shares` are percentages.
pub fn draw(dice: &mut Dice, shares: &[(Fault, usize)]) -> Fault {
    let mut rest = dice.below(100);
    for &(fault, share) in shares {
        if rest < share {
            return fault;
        }
        rest -= share;
    }
    panic!("the shares add up to less than 100");
}

/// Stops the process for a while.
pub fn pause(pid: u32, dice: &mut Dice) {
    process::send(pid, Signal::SIGSTOP);
    thread::sleep(Duration::from_millis(*dice.pick(&PAUSE_MILLIS)));
    process::send(pid, Signal::SIGCONT);
}
