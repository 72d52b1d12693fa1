/** Hugging Face's own libraries. The package ships this file as a bundle, so that the examples need nothing else installed. */
export { downloadFile, getHFHubCachePath, getRepoFolderName, HUB_URL, listFiles, modelInfo } from "@huggingface/hub";
export { Template } from "@huggingface/jinja";
export { Tokenizer } from "@huggingface/tokenizers";
