import react from "@vitejs/plugin-react";
import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

/** Vite lists the licences of code, but not of fonts. */
const fontLicense: Plugin = {
  name: "font-license",
  generateBundle() {
    const source = readFileSync("node_modules/@fontsource-variable/inter/LICENSE");
    this.emitFile({ type: "asset", fileName: "font-license.txt", source });
  },
};

export default defineConfig({
  plugins: [react(), fontLicense],
  build: {
    outDir: "../src/perdure/server/static",
    emptyOutDir: true,
    license: { fileName: "licenses.txt" },
    // The content security policy allows neither inline scripts nor data: addresses.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
  },
});
