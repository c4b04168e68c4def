/* Calls markers the way another language does: by their symbols. */
void eaves_start(const char *), eaves_stop(const char *);

int main(void)
{
    eaves_start("plain");
    eaves_stop("plain");
    return 0;
}
