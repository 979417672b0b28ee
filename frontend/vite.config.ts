import { defineConfig } from "vite";

// The bundle is committed, so its file names are fixed.
export default defineConfig({
  build: {
    outDir: "../audiofew/web/static",
    emptyOutDir: true,
    modulePreload: false,
    license: { fileName: "licenses.txt" },
    rolldownOptions: { output: { entryFileNames: "app.js", assetFileNames: "app[extname]" } },
  },
});
