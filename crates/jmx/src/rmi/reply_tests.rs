//! Reads replies that a JVM wrote, replies built to exhaust us, and seeded mutations of the former.

use futures::FutureExt;

use super::reply::{Outcome, Reply};
use crate::{Error, Malformed, Value, java::tag};

const PLAIN_STUB: &[u8] = include_bytes!("../../fixtures/plain-stub.bin");
const TLS_STUB: &[u8] = include_bytes!("../../fixtures/tls-stub.bin");
const PROXY_STUB: &[u8] = include_bytes!("../../fixtures/proxy-stub.bin");
const TABLES: &[u8] = include_bytes!("../../fixtures/tables.bin");
const SCALARS: &[u8] = include_bytes!("../../fixtures/scalars.bin");
const MBEAN_EXCEPTION: &[u8] = include_bytes!("../../fixtures/mbean-exception.bin");
const REFUSED_LOGIN: &[u8] = include_bytes!("../../fixtures/refused-login.bin");
const NO_SUCH_OBJECT: &[u8] = include_bytes!("../../fixtures/no-such-object.bin");

const ALL: [&[u8]; 8] = [
    PLAIN_STUB,
    TLS_STUB,
    PROXY_STUB,
    TABLES,
    SCALARS,
    MBEAN_EXCEPTION,
    REFUSED_LOGIN,
    NO_SUCH_OBJECT,
];
/// What stands before a reply's object.
const HEADER_BYTES: usize = 22;

fn read_from(input: &mut &[u8]) -> Result<Reply, Error> {
    match Outcome::read(input, false).now_or_never().unwrap()? {
        Outcome::Returned(reply) => Ok(reply),
        Outcome::Threw(exception) => Err(exception.into()),
    }
}

fn read(mut bytes: &[u8]) -> Result<Reply, Error> {
    read_from(&mut bytes)
}

fn text(text: &str) -> Value {
    Value::Text(text.into())
}

#[test]
fn a_stub_gives_its_port_and_whether_it_uses_tls() {
    for (bytes, port, uses_tls) in [
        (PLAIN_STUB, 7199, false),
        (TLS_STUB, 7200, true),
        (PROXY_STUB, 7201, false),
    ] {
        let stub = read(bytes).unwrap().stub().unwrap();
        assert_eq!((stub.port, stub.uses_tls), (port, uses_tls));
        // One more byte, and the end of the custom data, follow the id.
        assert!(bytes[..bytes.len() - 2].ends_with(&stub.id));
    }
    assert!(read(TABLES).unwrap().stub().is_err());
}

#[test]
fn results_become_plain_data() {
    let scalars = vec![
        Value::Boolean(true),
        Value::Integer(-7),
        Value::Integer(1 << 40),
        Value::Float(1.5),
        text("a\0😀"),
        text("DAYS"),
        Value::List(vec![Value::Integer(1), Value::Integer(-1)]),
        Value::List(Vec::new()),
        Value::List(vec![text("b")]),
        Value::Other("java.util.Date".into()),
    ];
    assert_eq!(
        read(SCALARS).unwrap().value().unwrap(),
        Value::List(scalars)
    );

    let rows = Value::List(vec![Value::Map(vec![
        (text("count"), Value::Integer(3)),
        (text("value"), text("key ")),
    ])]);
    let tables = Value::Map(vec![
        (text("tabular"), rows.clone()),
        (text("concurrent"), Value::Map(vec![(text("READS"), rows)])),
    ]);
    assert_eq!(read(TABLES).unwrap().value().unwrap(), tables);
}

#[test]
fn an_exception_is_named_by_its_cause() {
    for (bytes, message) in [
        (
            MBEAN_EXCEPTION,
            "java.lang.IllegalArgumentException: no such table",
        ),
        (REFUSED_LOGIN, "access is denied (wrong password)"),
        (NO_SUCH_OBJECT, "the server has forgotten the session"),
    ] {
        assert_eq!(read(bytes).err().unwrap().to_string(), message);
    }
}

#[test]
fn a_reply_is_read_to_its_very_end_and_no_part_of_one_passes_for_the_whole() {
    for bytes in ALL {
        let followed = [bytes, b"next"].concat();
        let mut input = followed.as_slice();
        _ = read_from(&mut input);
        assert_eq!(input, b"next");

        for length in 0..bytes.len() {
            assert!(matches!(read(&bytes[..length]), Err(Error::Lost(_))));
        }
    }
}

/// A class with no fields, whose parent comes next.
fn descriptor(name: &str) -> Vec<u8> {
    let mut bytes = vec![tag::CLASS_DESCRIPTOR, 0, name.len() as u8];
    bytes.extend(name.bytes());
    bytes.extend([0; 8]);
    bytes.extend([tag::SERIALIZABLE, 0, 0, tag::END_OF_CUSTOM_DATA]);
    bytes
}

/// The start of an array of objects. It takes two handles, the second for the array itself.
fn array(length: u32) -> Vec<u8> {
    let mut bytes = vec![tag::ARRAY];
    bytes.extend(descriptor("[L"));
    bytes.push(tag::NULL);
    bytes.extend(length.to_be_bytes());
    bytes
}

fn reference(index: u8) -> Vec<u8> {
    vec![tag::REFERENCE, 0, 0x7e, 0, index]
}

/// Arrays that each hold the next one twice, so that the text at their end is there 2^40 times.
fn doubling_arrays() -> Vec<u8> {
    const LEVELS: u8 = 40;

    let mut bytes = array(2).repeat(LEVELS.into());
    bytes.extend([tag::STRING, 0xff, 0xff]);
    bytes.extend([b'a'; 0xffff]);
    bytes.extend(reference(2 * LEVELS));
    for level in (1..LEVELS).rev() {
        bytes.extend(reference(2 * level + 1));
    }
    bytes
}

/// Classes that stand side by side, each of which names the one before as its parent.
fn long_lineage() -> Vec<u8> {
    let mut bytes = [array(100), descriptor("a"), vec![tag::NULL]].concat();
    for parent in 2..101 {
        bytes.extend([descriptor("a"), reference(parent)].concat());
    }
    bytes
}

#[test]
fn a_reply_cannot_take_unbounded_stack_memory_or_time() {
    let endless_string = [&[tag::LONG_STRING][..], &[0xff; 8]].concat();
    let own_parent = [descriptor("a"), reference(0)].concat();

    for (object, expected) in [
        (array(1).repeat(10_000), Malformed::TooDeep),
        (descriptor("a").repeat(10_000), Malformed::TooDeep),
        (long_lineage(), Malformed::TooDeep),
        ([array(1), reference(1)].concat(), Malformed::TooDeep),
        (array(u32::MAX), Malformed::TooLarge),
        (endless_string, Malformed::TooLarge),
        (doubling_arrays(), Malformed::TooLarge),
        (reference(0), Malformed::Unexpected("handle")),
        (
            own_parent,
            Malformed::Unexpected("value in place of a class"),
        ),
    ] {
        let bytes = [&SCALARS[..HEADER_BYTES], &object].concat();
        match read(&bytes).and_then(|reply| reply.value()) {
            Err(Error::Malformed(refusal)) => assert_eq!(refusal, expected),
            other => panic!("{other:?} in place of {expected:?}"),
        }
    }
}

/// Random numbers that are the same for the same seed.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }
}

fn mutate(bytes: &mut Vec<u8>, dice: &mut Dice) {
    let start = HEADER_BYTES + dice.below(bytes.len() - HEADER_BYTES + 1);
    let end = bytes.len().min(start + [0, 1, 1, 1, 4, 40][dice.below(6)]);

    let replacement = match dice.below(6) {
        0 => vec![dice.below(256) as u8],
        1 => vec![tag::NULL + dice.below(15) as u8],
        2 => vec![[0, 0x7f, 0xff][dice.below(3)]; end - start],
        3 => reference(dice.below(40) as u8),
        4 => {
            let other = ALL[dice.below(ALL.len())];
            let rest = &other[dice.below(other.len())..];
            rest[..dice.below(rest.len())].to_vec()
        }
        _ => Vec::new(),
    };
    bytes.splice(start..end, replacement);
}

#[test]
fn no_mutation_of_a_reply_causes_a_panic() {
    let mut read_whole = 0;
    let mut refused = 0;

    for seed in 0..20_000 {
        let mut dice = Dice(seed);
        let mut bytes = ALL[dice.below(ALL.len())].to_vec();
        for _ in 0..=dice.below(3) {
            mutate(&mut bytes, &mut dice);
        }

        match read(&bytes) {
            Ok(reply) => {
                _ = reply.stub();
                _ = reply.value();
                read_whole += 1;
            }
            Err(Error::Malformed(_)) => refused += 1,
            Err(_) => {}
        }
    }

    // The mutations must reach both the reader's refusals and the code behind the reader.
    assert!(read_whole > 200 && refused > 2000, "{read_whole} {refused}");
}
