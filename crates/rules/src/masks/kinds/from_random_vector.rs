use super::prelude::*;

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

fn bind(args: &mut Args<'_, '_>) -> Option<Mask> {
    let key = args.own_key();
    let mask = Mask::transformer(move |value, context| {
        let unfit =
            MaskError::Unfit("`from_random_vector` met a value that is no vector of floats");
        let Value::Nested(ty, _) = value else {
            return Err(unfit);
        };
        let (element, count) = float_dimensions(&ty).ok_or(unfit)?;
        let mut draw = context.draw(&key);
        // Near enough to normal without a logarithm, whose last bits differ between machines. The half keeps it from zero.
        let mut bell = || {
            draw.below(usize::MAX)
                .to_be_bytes()
                .chunks(2)
                .map(|it| f64::from(it[0]) * 256.0 + f64::from(it[1]))
                .sum::<f64>()
                - 131_070.5
        };
        let parts: Vec<f64> = (0..count).map(|_| bell()).collect();
        let length = parts.iter().map(|part| part * part).sum::<f64>().sqrt();
        let mut bytes = Vec::with_capacity(count * 8);
        for part in parts.into_iter().map(|part| part / length) {
            if *element == CqlType::Float {
                bytes.extend((part as f32).to_be_bytes())
            } else {
                bytes.extend(part.to_be_bytes())
            }
        }
        Ok(Value::Nested(ty, bytes))
    });
    Some(Mask {
        generates: true,
        ..mask
    })
}
