//! Assembles the OpenRPC document from the methods' types.

use schemars::{SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{Access, Error, Method};

pub struct Document {
    generator: SchemaGenerator,
    methods: Vec<Value>,
}

impl Default for Document {
    fn default() -> Self {
        let settings =
            SchemaSettings::draft07().with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            generator: settings.into_generator(),
            methods: Vec::new(),
        }
    }
}

impl Document {
    pub fn add<M: Method>(&mut self) {
        let schema = M::json_schema(&mut self.generator).to_value();
        let is_required = |name: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|all| all.contains(&json!(name)))
        };
        let params: Vec<Value> = M::PARAMS
            .iter()
            .map(|name| json!({"name": name, "required": is_required(name), "schema": schema["properties"][name]}))
            .collect();
        let about = schemars::schema_for!(M).get("description").cloned();
        self.methods.push(json!({
            "name": M::NAME,
            "description": about,
            "tags": [{"name": if M::ACCESS == Access::Read { "read" } else { "write" }}],
            "paramStructure": "either",
            "params": params,
            "result": {"name": "result", "schema": self.generator.subschema_for::<M::Output>()},
        }));
    }

    pub fn finish(mut self) -> Value {
        self.generator.subschema_for::<Error>();
        json!({
            "openrpc": "1.3.2",
            "info": {"title": "cassmaskd", "version": env!("CARGO_PKG_VERSION"), "license": {"name": "Apache-2.0"}},
            "methods": self.methods,
            "components": {"schemas": self.generator.take_definitions(true)},
        })
    }
}
