"""The pretrained models that several recipes read, by their names on Hugging Face."""

CHINESE_BERT = "google-bert/bert-base-chinese"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
