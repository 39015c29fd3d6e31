import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const readOnly = (...names) => Object.fromEntries(names.map((name) => [name, "readonly"]));

export default defineConfig(
  { ignores: ["dist", "src/protocol.ts"] },
  js.configs.recommended,
  { languageOptions: { globals: readOnly("AbortController", "AbortSignal", "console", "process", "URL") } },
  {
    files: ["src/**/*.ts"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
