"""The bridge to Lucene. Nothing outside this package touches a Java object."""
