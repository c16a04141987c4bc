//go:build !darwin && !windows

package keychain

// unprompted never asks the keyring to unlock anything, which is the only call that makes it prompt. A keyring that
// guards each item, as KeePassXC does, refuses the read instead.
func (o osItems) unprompted() (memoryItems, error) {
	all := memoryItems{}
	_, err := whenUnlocked(func() (string, error) {
		service, err := openService()
		if err != nil {
			return "", err
		}
		paths, err := service.SearchItems(service.GetLoginCollection(), map[string]string{"service": o.service})
		if err != nil {
			return "", err
		}
		session, err := service.OpenSession()
		if err != nil {
			return "", err
		}
		defer service.Close(session)
		for _, path := range paths {
			secret, err := service.GetSecret(path, session.Path())
			if err != nil {
				continue
			}
			attributes, err := service.GetItemAttributes(path)
			if err != nil {
				return "", err
			}
			all[attributes["username"]] = string(secret.Value)
		}
		// If the keyring was locked or ended meanwhile, the reads that failed were no refusals.
		return "", checkUnlocked()
	})
	if err != nil {
		return nil, err // The operation may still be filling all.
	}
	return all, nil
}
