//! The mask `imitate_inet`: permutes IP addresses.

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

/// IPv6 always keeps this many bits, so that a global address stays one and never looks like IPv4.
const LEAST_KEPT_IPV6_BITS: u32 = 3;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let Some(kept_bits @ 0..=24) = args.integer("retain_prefix_bits") else {
        return args.refuse(
            "retain_prefix_bits",
            "`retain_prefix_bits` is out of range",
            "it is from 0 to 24",
        );
    };
    let permutation = Permutation::new(args.key());

    let mask = Mask::transformer(move |value, _| {
        let address = read_address(&value)?;
        Ok(Value::Inet(imitate(
            &permutation,
            address,
            kept_bits as u32,
        )))
    });
    Some(mask.with_one_to_one(true))
}

fn imitate(permutation: &Permutation, address: IpAddr, kept_bits: u32) -> IpAddr {
    match address {
        IpAddr::V4(address) => {
            let free_bits = Ipv4Addr::BITS - kept_bits;
            let moved = move_low_bits(permutation, address.to_bits().into(), free_bits);
            Ipv4Addr::from_bits(moved as u32).into()
        }
        IpAddr::V6(address) => {
            let free_bits = Ipv6Addr::BITS - kept_bits.max(LEAST_KEPT_IPV6_BITS);
            let moved = move_low_bits(permutation, address.to_bits(), free_bits);
            Ipv6Addr::from_bits(moved).into()
        }
    }
}

fn move_low_bits(permutation: &Permutation, address: u128, count: u32) -> u128 {
    let size = 1 << count;
    let prefix = address >> count;
    let moved = permutation.derange(address & (size - 1), size, prefix);
    prefix << count | moved
}

fn read_address(value: &Value) -> Result<IpAddr, MaskError> {
    if let Value::Inet(address) = value {
        return Ok(*address);
    }

    let text = value.text();
    match Value::parse(&CqlType::Inet, &text) {
        Ok(Value::Inet(address)) => Ok(address),
        Ok(_) => Err(ValueError::Invalid(CqlType::Inet).into()),
        Err(_) if text.trim().parse::<SocketAddr>().is_ok() => Err(MaskError::Unfit(
            "a value has a port after its IP address, and `imitate_inet` takes an address alone",
        )),
        Err(_) => Err(MaskError::Unfit("a value is not one IP address")),
    }
}
