"""What the Chinese question, sentiment and aspect recipes share: their texts and their teacher."""
