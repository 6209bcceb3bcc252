const js = require("@eslint/js");
const globals = require("globals");

module.exports = [js.configs.recommended, { files: ["console.js"], languageOptions: { globals: globals.browser } }];
