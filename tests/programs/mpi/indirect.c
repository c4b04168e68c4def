/* Linked to a library that holds hybrid.c under another name, and so only indirectly to MPI. */
int hybrid(int argc, char **argv);

int main(int argc, char **argv) { return hybrid(argc, argv); }
