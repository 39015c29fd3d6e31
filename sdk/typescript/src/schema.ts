// Schemas of tool inputs and answers. The model is shown JSON Schema, and a Standard Schema checks the value.

export type JsonSchema = Record<string, unknown>;

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}
type Checked<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of the Standard Schema interface that is used here. Zod, ArkType, Valibot and others have it. */
export interface StandardSchema<T = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<T> | Promise<Checked<T>>;
    readonly jsonSchema?: { readonly input: (options: { readonly target: "draft-2020-12" }) => JsonSchema };
  };
}

/** A Standard Schema, or a plain JSON Schema, whose values are `unknown`. */
export type Schema<T = unknown> = StandardSchema<T> | (JsonSchema & { "~standard"?: never });

/** For a Standard Schema that cannot describe itself as JSON Schema. */
export function withJsonSchema<T>(schema: StandardSchema<T>, jsonSchema: JsonSchema): StandardSchema<T> {
  return {
    "~standard": { validate: (value) => schema["~standard"].validate(value), jsonSchema: { input: () => jsonSchema } },
  };
}

export function toJsonSchema(schema: Schema): JsonSchema {
  const standard = schema["~standard"];
  if (standard === undefined) return schema;
  if (standard.jsonSchema) return standard.jsonSchema.input({ target: "draft-2020-12" });
  throw new TypeError("this schema cannot describe itself as JSON Schema; wrap it with withJsonSchema()");
}

/** Throws what `refuse` makes of the misfits. */
export async function validate<T>(schema: Schema<T>, value: unknown, refuse: (why: string) => Error): Promise<T> {
  const checked = (await schema["~standard"]?.validate(value)) ?? { value: value as T };
  if (checked.issues) throw refuse(checked.issues.map(describe).join("; "));
  return checked.value;
}

function describe({ message, path = [] }: Issue): string {
  const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
  return place ? `${place}: ${message}` : message;
}
