use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use cassmask_model::cql::ValueError;

use super::prelude::*;
use crate::masks::permutation::Permutation;

pub const DEFINITION: Definition = Definition {
    name: "imitate_inet",
    summary: "Maps an IP address to another of its family, one-to-one.",
    takes: Takes {
        words: "an inet, or text that holds one",
        test: |ty| ty.is_text() || *ty == CqlType::Inet,
    },
    params: &[
        Param::or(
            "retain_prefix_bits",
            Shape::Integer,
            "0",
            "Leading bits to leave as they are, from 0 to 24.",
        ),
        SEED,
    ],
    example: Example {
        column: "inet",
        params: "",
        input: "203.0.113.7",
        output: "70.99.173.210",
    },
    bind,
};

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let Some(kept) = args
        .integer("retain_prefix_bits")
        .filter(|bits| (0..=24).contains(bits))
    else {
        return args.refuse(
            "retain_prefix_bits",
            "`retain_prefix_bits` is out of range",
            "it is from 0 to 24",
        );
    };
    let permutation = Permutation::new(args.key());
    let imitate = move |bits: u128, width: u32| {
        // IPv6 keeps its first three bits too, so that a global address stays one and never looks like IPv4.
        let free = width - (kept as u32).max(if width == 128 { 3 } else { 0 });
        let prefix = bits >> free;
        prefix << free | permutation.derange(bits & ((1 << free) - 1), 1 << free, prefix)
    };
    let mask = Mask::transformer(move |value, _| {
        let parsed = if let Value::Inet(_) = value {
            value
        } else {
            parse(&value.text())?
        };
        Ok(match parsed {
            Value::Inet(IpAddr::V4(address)) => Value::Inet(
                Ipv4Addr::from_bits(imitate(address.to_bits().into(), 32) as u32).into(),
            ),
            Value::Inet(IpAddr::V6(address)) => {
                Value::Inet(Ipv6Addr::from_bits(imitate(address.to_bits(), 128)).into())
            }
            _ => return Err(ValueError::Invalid(CqlType::Inet).into()),
        })
    });
    Some(mask.unique(true))
}

fn parse(text: &str) -> Result<Value, MaskError> {
    Value::parse(&CqlType::Inet, text).map_err(|_| {
        MaskError::Unfit(if text.trim().parse::<SocketAddr>().is_ok() {
            "a value has a port after its IP address, and `imitate_inet` takes an address alone"
        } else {
            "a value is not one IP address"
        })
    })
}
