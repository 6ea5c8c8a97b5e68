//! Assembles the OpenRPC document from the methods' types.

use schemars::{SchemaGenerator, generate::SchemaSettings, schema_for};
use serde_json::{Value, json};

use crate::{Access, Error, Method};

pub struct Document {
    generator: SchemaGenerator,
    methods: Vec<Value>,
}

impl Default for Document {
    fn default() -> Self {
        let mut settings = SchemaSettings::draft07();
        settings.definitions_path = "/components/schemas".into();

        Self {
            generator: settings.into_generator(),
            methods: Vec::new(),
        }
    }
}

impl Document {
    pub fn add<M: Method>(&mut self) {
        let schema = M::json_schema(&mut self.generator).to_value();
        let params: Vec<Value> = M::PARAMS.iter().map(|name| param(&schema, name)).collect();
        let result = self.generator.subschema_for::<M::Output>();
        let description = schema_for!(M).get("description").cloned();
        let tag = match M::ACCESS {
            Access::Read => "read",
            Access::Write => "write",
        };

        self.methods.push(json!({
            "name": M::NAME,
            "description": description,
            "tags": [{"name": tag}],
            "paramStructure": "either",
            "params": params,
            "result": {"name": "result", "schema": result},
        }));
    }

    pub fn finish(mut self) -> Value {
        // The error is listed even if no result refers to it.
        self.generator.subschema_for::<Error>();

        json!({
            "openrpc": "1.3.2",
            "info": {
                "title": "cassmaskd",
                "version": env!("CARGO_PKG_VERSION"),
                "license": {"name": "Apache-2.0"},
            },
            "methods": self.methods,
            "components": {"schemas": self.generator.take_definitions(true)},
        })
    }
}

/// Describes one parameter, given the schema of all of a method's.
fn param(schema: &Value, name: &str) -> Value {
    let required = schema["required"].as_array();
    let is_required = required.is_some_and(|names| names.contains(&json!(name)));
    json!({"name": name, "required": is_required, "schema": schema["properties"][name]})
}
