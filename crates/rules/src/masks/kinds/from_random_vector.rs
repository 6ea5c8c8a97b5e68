//! The mask `from_random_vector`: draws a direction for an embedding.

use super::prelude::*;
use crate::masks::draw::Draw;

pub const DEFINITION: Definition = Definition {
    name: "from_random_vector",
    summary: "Gives a random vector of length 1, which every similarity function accepts.",
    takes: Takes {
        words: "a vector of floats or doubles; a null stays",
        test: |ty| float_dimensions(ty).is_some(),
    },
    params: &[SEED],
    example: Example {
        column: "vector<float, 3>",
        params: "",
        input: "[0.1, 0.2, 0.3]",
        output: "[-0.12067373, 0.4462863, 0.88671666]",
    },
    bind,
};

fn float_dimensions(ty: &CqlType) -> Option<(&CqlType, usize)> {
    match ty {
        CqlType::Vector(element, count)
            if matches!(**element, CqlType::Float | CqlType::Double) =>
        {
            Some((element, *count))
        }
        _ => None,
    }
}

const NO_VECTOR: MaskError =
    MaskError::Unfit("`from_random_vector` met a value that is no vector of floats");
/// The mean of a sum of four 16-bit numbers, and a half more so that no component is zero.
const CENTRE: f64 = 131_070.5;

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let key = args.generator_key();

    let mask = Mask::transformer(move |value, context| {
        let Value::Nested(ty, _) = value else {
            return Err(NO_VECTOR);
        };
        let (element, count) = float_dimensions(&ty).ok_or(NO_VECTOR)?;

        let bytes = unit_vector(element, count, &mut context.draw(&key));
        Ok(Value::Nested(ty, bytes))
    });
    Some(Mask {
        generates: true,
        ..mask
    })
}

/// A vector of length 1, as Cassandra stores it.
fn unit_vector(element: &CqlType, count: usize, draw: &mut Draw) -> Vec<u8> {
    let components: Vec<f64> = (0..count).map(|_| nearly_normal(draw)).collect();
    let squares = components.iter().map(|component| component * component);
    let length = squares.sum::<f64>().sqrt();

    let mut bytes = Vec::with_capacity(count * 8);
    for component in components {
        let scaled = component / length;
        if *element == CqlType::Float {
            bytes.extend((scaled as f32).to_be_bytes());
        } else {
            bytes.extend(scaled.to_be_bytes());
        }
    }
    bytes
}

/// A true normal draw needs a logarithm, whose last bits differ between machines.
fn nearly_normal(draw: &mut Draw) -> f64 {
    let bytes = draw.below(usize::MAX).to_be_bytes();
    let sum: f64 = bytes
        .chunks(2)
        .map(|pair| f64::from(u16::from_be_bytes([pair[0], pair[1]])))
        .sum();
    sum - CENTRE
}
